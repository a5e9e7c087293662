// The guarantee, for the whole decision: random launchers, grants, pins, thread counts, quotas, cards, hierarchies,
// requests, defaults and absent ranks.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>

#include "base/text.hpp"
#include "decide/decide.hpp"
#include "decide/job.hpp"
#include "decide/layers.hpp"
#include "decide/peers.hpp"
#include "generators.hpp"
#include "node/device_names.hpp"
#include "plan/threads.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

using generate::between;
using generate::chance;
using generate::one_of;

const int seeded = setenv("RC_PARAMS", "seed=20261227 max_success=300 max_discard_ratio=30 noshrink=1", 0);

int cores_in(const Node& node, const CpuSet& cpus) {
    return static_cast<int>(std::count_if(node.cores.begin(), node.cores.end(),
                                          [&](const Core& core) { return core.cpus.intersects(cpus); }));
}

/// A process, before or after a binding.
struct Task {
    Environment environment;
    CpuSet cpus;
};

constexpr std::uint64_t weak_memory = 4ULL << 30;

struct RandomRank {
    Task before;
    Task after = {};
    std::string options = {};
    bool is_late = false;
    std::vector<std::string> notes = {};
};

/// The items of one rank: its block of them, or that of its pair.
std::vector<int> block_of(int items, int rank, int ranks, bool in_pairs) {
    if (in_pairs) return block_of(items, rank / 2, (ranks + 1) / 2, false);
    std::vector<int> own;
    for (int item = 0; item < items; ++item)
        if (item * ranks / items == rank) own.push_back(item);
    return own.empty() ? std::vector{rank % items} : own;
}

class RandomLaunch {
  public:
    Node node = one_vendors_node();
    std::vector<RandomRank> ranks = std::vector<RandomRank>(chance(4) ? 1 : between(2, 8));
    bool has_late_ranks = chance(3);
    bool has_own_masks = false;
    bool has_pins = false;
    std::vector<std::string> program = {"./app"};

    /// The options of each program come from `typed`, and the site's from `defaults`.
    RandomLaunch(std::initializer_list<const char*> typed, std::initializer_list<const char*> defaults)
        : defaults_(one_of(defaults)) {
        const auto leaves = node.working_leaves();
        const auto& first = node.card(leaves[0]);
        const auto* mask = first.vendor == Vendor::intel ? variable::ze_mask
                           : first.vendor == Vendor::amd ? variable::rocr_mask
                                                         : variable::cuda_mask;
        const auto entries = [&](int rank, int count, bool in_pairs) {
            const bool is_dotted = first.vendor == Vendor::intel && !first.parts.empty() && is_composite();
            return joined(block_of(count_of(leaves), rank, count, in_pairs), ",",
                          [&](int leaf) { return is_dotted ? leaves[leaf].name().substr(3) : std::to_string(leaf); });
        };
        outer_ = {{{variable::cuda_order, "PCI_BUS_ID"}, {"TILEBIND_CONFIG", "off"}},
                  chance(3) ? generate::grant(node) : node.cpus()};
        if (chance(2)) outer_.environment.set(variable::hierarchy, one_of({"FLAT", "COMPOSITE", "COMBINED"}));
        for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS"})
            if (chance(3)) outer_.environment.set(name, std::to_string(one_of({1, 2, 5, node.cpus().size(), 999})));
        has_own_masks = chance(2);
        if (!has_own_masks && chance(2)) outer_.environment.set(mask, entries(between(0, 1), 2, false));
        const int count = count_of(ranks);
        has_pins = chance(2);
        const bool in_pairs = chance(3);
        const bool is_reversed = chance(2);
        // A second program is seen only where the launcher shows it.
        const int second = launcher_.name == "Open MPI" && chance(2) ? between(0, count - 1) : 0;
        const std::array options{one_of(typed), one_of(typed)};
        for (int rank = 0; rank < count; ++rank) {
            auto& own = ranks[rank];
            own = {outer_, {}, options[rank < second ? 0 : 1], has_late_ranks && chance(3)};
            if (has_own_masks)
                own.before.environment.set(mask, entries(is_reversed ? count - 1 - rank : rank, count, in_pairs));
            if (has_pins) own.before.cpus = pin_of(rank);
            add_launchers_variables(own.before.environment, rank, second > 0);
        }
        // Where only some ranks are masked or pinned, nothing shows it to the others.
        const auto looks_whole = [&](const RandomRank& one) { return devices_of(one.before).size() == leaves.size(); };
        const auto looks_unpinned = [&](const RandomRank& one) { return one.before.cpus == outer_.cpus; };
        RC_PRE(!has_own_masks || count == 1 || std::none_of(ranks.begin(), ranks.end(), looks_whole));
        RC_PRE(!has_pins || std::none_of(ranks.begin(), ranks.end(), looks_unpinned));
        is_unbound_ = !has_pins || chance(2);
        for (auto& own : ranks) own.after = own.before;
    }

    /// Every rank binds itself as it now is.
    void bind(bool is_unasked = false) {
        std::vector<Observation> observations;
        std::vector<std::string> entries;
        for (const auto& rank : ranks) {
            observations.push_back(observe(rank, is_unasked));
            const auto situation = situation_of(node, observations.back());
            entries.push_back(rank.is_late ? "" : entry_for_peers(situation, layered_options(situation)).value_or(""));
        }
        for (int index = 0; index < count_of(ranks); ++index) {
            const auto situation = situation_of(node, observations[index]);
            const auto assignment = decide(situation, layered_options(situation), gathered_from(entries, index, 3));
            const auto binding = resolve(assignment);
            auto& [environment, cpus] = ranks[index].after;
            for (const auto& name : binding.unset) environment.unset(name);
            environment = environment.with(binding.set);
            cpus = binding.cpus.value_or(cpus);
            ranks[index].notes = assignment.notes;
            RC_LOG() << fmt::format("{} of {}, defaults {}: {} {} -> {} on {}; {}\n", launcher_.name,
                                    outer_.cpus.list(), defaults_, ranks[index].before.cpus.list(), entries[index],
                                    describe(assignment), assignment.marks, fmt::join(assignment.notes, "; "));
        }
    }

    [[nodiscard]] std::vector<DeviceId> devices_of(const Task& task) const {
        return visible_leaves(view(node, task.environment));
    }
    [[nodiscard]] int users_of(DeviceId leaf, Task RandomRank::*when) const {
        return static_cast<int>(std::count_if(
            ranks.begin(), ranks.end(), [&](const RandomRank& rank) { return holds(devices_of(rank.*when), leaf); }));
    }
    /// Those that it was given, of all that it sees.
    [[nodiscard]] std::vector<DeviceId> own_devices(const RandomRank& rank) const {
        const auto names = rank.after.environment.get(variable::assigned_devices).value_or("");
        const auto devices = parse_device_names(node, names).value_or(std::vector<DeviceId>{});
        // A card keeps its name where a mask has left only some of its tiles.
        const auto granted = devices_of(rank.before);
        const auto leaves = concatenated(devices, [&](DeviceId device) { return node.leaves(device); });
        return filtered(leaves, [&](DeviceId leaf) { return holds(granted, leaf); });
    }
    [[nodiscard]] bool is_used(DeviceId leaf) const {
        return std::ranges::any_of(ranks, [&](const RandomRank& rank) { return holds(own_devices(rank), leaf); });
    }
    [[nodiscard]] bool is_composite() const { return outer_.environment.get(variable::hierarchy) == "COMPOSITE"; }
    [[nodiscard]] const CpuSet& job_cpus() const { return outer_.cpus; }

  private:
    static Node one_vendors_node() {
        auto node = generate::node();
        const bool has_weak_cards = chance(4);
        for (auto& card : node.cards) {
            card.access = Access::open;
            card.memory_bytes = has_weak_cards && chance(3) ? weak_memory : 20 * weak_memory;
            RC_PRE(card.vendor == node.cards[0].vendor && !card.integrated);
        }
        node.is_this_machine = true;
        return node;
    }

    static const Launcher& any_launcher() {
        const std::string_view name =
            one_of({"Hydra", "Open MPI", "Open MPI", "Slurm", "PALS", "torchrun", "DeepSpeed"});
        return *std::find_if(launchers().begin(), launchers().end(),
                             [&](const Launcher& one) { return one.name == name; });
    }

    [[nodiscard]] CpuSet pin_of(int rank) const {
        std::vector<CpuSet> cores;
        for (const auto& core : node.cores)
            if (core.cpus.intersects(outer_.cpus)) cores.push_back(core.cpus);
        CpuSet pin;
        for (const int core : block_of(count_of(cores), rank, count_of(ranks) * pin_divisor_, pins_in_pairs_))
            pin |= cores[core];
        return pin;
    }

    void add_launchers_variables(Environment& environment, int rank, bool has_two_programs) const {
        environment.set(std::string(launcher_.rank.local), std::to_string(rank));
        environment.set(std::string(launcher_.rank.local_size), std::to_string(ranks.size()));
        if (has_two_programs) environment.set("OMPI_NUM_APP_CTX", "2");
    }

    [[nodiscard]] Observation observe(const RandomRank& rank, bool is_unasked) const {
        const auto& environment = rank.after.environment;
        Launch launch{&launcher_, environment};
        launch.starter = {{100}, true, outer_.cpus, outer_.environment, is_unbound_ ? "--bind-to=none" : ""};
        launch.pinned = rank.after.cpus;
        launch.cgroup = launcher_.pins.job_cpus == CpuRule::cgroup ? outer_.cpus : node.cpus();
        launch.cpu_quota = quota_;
        const Settings settings(environment, parse_options(is_unasked ? "" : rank.options),
                                parse_options(defaults_, "the site"));
        const Call call{
            .environment = environment, .asked = options_of(settings), .program = program, .is_unasked = is_unasked};
        return {call, job_of(launch, environment, {})};
    }

    const Launcher& launcher_ = any_launcher();
    std::string defaults_;
    Task outer_;
    int pin_divisor_ = between(1, 2);
    bool pins_in_pairs_ = chance(4);
    std::optional<int> quota_ = chance(4) ? std::optional(between(1, 8)) : std::nullopt;
    bool is_unbound_ = false;
};

// These ask for nothing that the guarantee would have to give way to, or cannot be met on any of the nodes.
const auto harmless_options = {
    "", "", "smt", "fill", "order=device", "order=round-robin", "threads=close", "nic=none", "keep-cpus", "see=own"};
const auto harmless_defaults = {
    "", "", "smt", "mem=hbm", "reserve=999", "nic=ib9", "gpus=gpu9", "cores-per-rank=999", "threads=spread"};

RandomLaunch bound_launch() {
    RandomLaunch launch(harmless_options, harmless_defaults);
    for (auto& rank : launch.ranks)
        if (rank.options.find("see") == std::string::npos) rank.options += " see=own";
    if (chance(4)) launch.bind(true);
    launch.bind();
    return launch;
}

RC_GTEST_PROP(Decision, NoRankLeavesTheGrantOrLosesAGpuOfItsOwn, ()) {
    const auto launch = bound_launch();
    for (const auto& rank : launch.ranks) {
        RC_ASSERT(!rank.after.cpus.empty() && launch.job_cpus().contains(rank.after.cpus));
        const auto before = launch.devices_of(rank.before);
        const auto after = launch.devices_of(rank.after);
        RC_ASSERT(!after.empty() && std::includes(before.begin(), before.end(), after.begin(), after.end()));
        for (const auto leaf : before)
            if (launch.ranks.size() > 1 && launch.users_of(leaf, &RandomRank::before) == 1)
                RC_ASSERT(holds(after, leaf));
    }
}

RC_GTEST_PROP(Decision, NoGpuIdlesWhileRanksThatCouldUseItShareAnother, ()) {
    const auto launch = bound_launch();
    RC_PRE(!launch.has_late_ranks);
    for (const auto& rank : launch.ranks)
        if (launch.users_of(launch.devices_of(rank.after)[0], &RandomRank::after) > 1)
            for (const auto leaf : launch.devices_of(rank.before))
                RC_ASSERT(launch.users_of(leaf, &RandomRank::after) > 0);
}

RC_GTEST_PROP(Decision, RanksThatWereApartStayApartAndKeepTheirNearCores, ()) {
    const auto launch = bound_launch();
    for (const auto& rank : launch.ranks) {
        int sharing = 0;
        for (const auto& other : launch.ranks) {
            sharing += rank.before.cpus.intersects(other.before.cpus) ? 1 : 0;
            if (!rank.before.cpus.intersects(other.before.cpus))
                RC_ASSERT(!rank.after.cpus.intersects(other.after.cpus));
        }
        for (const auto leaf : launch.devices_of(rank.before))
            if (launch.ranks.size() > 1 && sharing == 1 && launch.users_of(leaf, &RandomRank::before) == 1 &&
                launch.node.card(leaf).cpus.intersects(rank.before.cpus))
                RC_ASSERT(cores_in(launch.node, rank.after.cpus) >= cores_in(launch.node, rank.before.cpus));
    }
}

RC_GTEST_PROP(Decision, ANoteTellsOfIdleGpus, ()) {
    const auto launch = bound_launch();
    RC_PRE(!launch.has_late_ranks);
    bool has_idle = false;
    bool has_note = false;
    for (const auto& rank : launch.ranks) {
        for (const auto leaf : launch.devices_of(rank.before))
            has_idle = has_idle || launch.users_of(leaf, &RandomRank::after) == 0;
        for (const auto& note : rank.notes) has_note = has_note || note.find(" idle; ") != std::string::npos;
    }
    RC_ASSERT(has_note == has_idle);
}

/// With no option, or with one that only says what a rank sees. A default gives way where it cannot be met.
RandomLaunch default_launch() {
    RandomLaunch launch({""}, {"", "", "see=own", "see=job", "see=all", "see=by-rank"});
    launch.has_late_ranks = false;
    for (auto& rank : launch.ranks) rank.is_late = false;
    return launch;
}

RC_GTEST_PROP(Rule1, ALaunchWithoutOptionsIsPlanned, ()) {
    auto launch = default_launch();
    launch.bind();
    for (const auto& rank : launch.ranks) {
        const auto seen = launch.devices_of(rank.after);
        RC_ASSERT(!launch.own_devices(rank).empty());
        for (const auto leaf : launch.own_devices(rank)) RC_ASSERT(holds(seen, leaf));
    }
}

RC_GTEST_PROP(Rule2, NoThreadCountIsRaisedAndOnlyAOneIsAdded, ()) {
    auto launch = default_launch();
    launch.bind();
    for (const auto& [before, after, options, is_late, notes] : launch.ranks) {
        const bool is_widened = cores_in(launch.node, before.cpus) == 1 && cores_in(launch.node, after.cpus) > 1;
        if (is_widened && !before.environment.has("OMP_NUM_THREADS"))
            RC_ASSERT(after.environment.has("OMP_NUM_THREADS"));
        for (const auto& [name, value] : after.environment.all()) {
            if (!has_text(name, "THREADS")) continue;
            const auto had = before.environment.get(name);
            const bool keeps_one = name == "OMP_NUM_THREADS" && value == "1" && is_widened;
            if (!had) RC_ASSERT(keeps_one);
            if (!had || had == value) continue;
            const bool is_lowered =
                whole_number(value) < whole_number(*had) && whole_number(value) <= after.cpus.size();
            RC_ASSERT(is_lowered);
        }
    }
}

RC_GTEST_PROP(Rule3, TheOnlyRankKeepsItsGpusAndWithAllOfThemItsCpus, ()) {
    auto launch = default_launch();
    RC_PRE(launch.ranks.size() == 1U);
    launch.bind();
    const auto& rank = launch.ranks[0];
    for (const char* name : variable::read_by_runtimes)
        RC_ASSERT(rank.after.environment.get(name) == rank.before.environment.get(name));
    if (launch.devices_of(rank.before) == launch.node.leaves()) RC_ASSERT(rank.after.cpus.contains(rank.before.cpus));
}

RC_GTEST_PROP(Rule4, AJobKeepsTheCoresThatItWasGiven, ()) {
    auto launch = default_launch();
    RC_PRE(!launch.has_pins && launch.job_cpus() != launch.node.cpus());
    launch.bind();
    const int each = cores_in(launch.node, launch.job_cpus()) / count_of(launch.ranks);
    for (const auto& rank : launch.ranks) RC_ASSERT(cores_in(launch.node, rank.after.cpus) >= each);
}

RC_GTEST_PROP(Rule6, NoRankGetsAWeakerDeviceThanItWouldHaveHad, ()) {
    auto launch = default_launch();
    RC_PRE(!launch.has_own_masks && launch.ranks.size() > 1U);
    launch.bind();
    const auto& node = launch.node;
    const auto granted = launch.devices_of(launch.ranks[0].before);
    const auto is_weak = [&](DeviceId leaf) { return node.card(leaf).memory_bytes == weak_memory; };
    const auto is_idle_and_strong = [&](DeviceId leaf) { return !is_weak(leaf) && !launch.is_used(leaf); };
    const auto roots = view(node, launch.ranks[0].before.environment).devices;
    for (const auto& rank : launch.ranks) {
        const auto own = launch.own_devices(rank);
        if (is_weak(own[0])) RC_ASSERT(std::ranges::none_of(granted, is_idle_and_strong));
        if (launch.ranks.size() <= roots.size()) RC_ASSERT(holds(roots, own, &Device::leaves));
    }
}

RC_GTEST_PROP(Rule7, AMaskHoldsNumbersAndHipsStandsOnlyBesideANewOneOfRocrs, ()) {
    auto launch = default_launch();
    launch.bind();
    for (const auto& rank : launch.ranks) {
        const auto& after = rank.after.environment;
        for (const char* name : variable::read_by_runtimes) RC_ASSERT(!has_text(after.get(name).value_or(""), "GPU-"));
        const bool is_new = after.has(variable::rocr_mask) && !rank.before.environment.has(variable::rocr_mask);
        RC_ASSERT(after.has(variable::hip_mask) == is_new);
    }
}

RC_GTEST_PROP(Rule8, AKnownProgramOnlyKeepsWhatItHad, ()) {
    auto launch = default_launch();
    launch.program = {"nice", "gmx_mpi", "mdrun", "-ntomp", "2", "-pin", "on", "-gpu_id", "01"};
    launch.bind();
    for (const auto& [before, after, options, is_late, notes] : launch.ranks) {
        RC_ASSERT(after.cpus == before.cpus && launch.devices_of(after) == launch.devices_of(before));
        RC_ASSERT(after.environment.get("OMP_NUM_THREADS") == before.environment.get("OMP_NUM_THREADS"));
    }
}

RC_GTEST_PROP(Decision, NoDefaultFailsALaunch, ()) {
    RandomLaunch launch({""}, {"per=card", "per=slice", "gpus-per-rank=3", "cores-per-rank=4", "see=by-rank",
                               "reserve=0-3", "cpus=5", "cpu-only=2", "ccl-workers=2", "mem=hbm,nic=hsn3,part=1/3"});
    launch.bind();
    for (const auto& rank : launch.ranks) RC_ASSERT(launch.job_cpus().contains(rank.after.cpus));
}

RC_GTEST_PROP(Decision, ASecondBindingKeepsToTheShareAndARepeatChangesNothing, ()) {
    auto launch = bound_launch();
    const auto first = launch.ranks;
    const std::string second =
        one_of({"", "threads=spread", "threads=none", "cores-per-rank=1", "see=all", "fill", "smt", "mem=none"});
    for (auto& rank : launch.ranks) rank.options = second.empty() && chance(2) ? rank.options : second;
    launch.bind();
    for (std::size_t index = 0; index < first.size(); ++index) {
        const auto& [once, twice] = std::tie(first[index].after, launch.ranks[index].after);
        RC_ASSERT(once.cpus.contains(twice.cpus) && launch.devices_of(once) == launch.devices_of(twice));
        if (second.empty()) RC_ASSERT(once.cpus == twice.cpus && once.environment.all() == twice.environment.all());
    }
}

}  // namespace
}  // namespace tilebind
