#include "plan/remarks.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "options/request.hpp"
#include "place/cores.hpp"

namespace tilebind {
namespace {

using Loads = std::map<DeviceId, int>;  // Ranks, by each leaf that the request leaves in play.

Loads loads_of(const Layout& layout) {
    Loads loads;
    for (const auto& group : layout.groups)
        for (const auto& unit : group.units)
            for (const auto leaf : unit.leaves) loads.emplace(leaf, 0);
    for (const auto& slot : layout.slots)
        for (const auto leaf : layout.device_sets[slot.device_set].leaves) ++loads[leaf];
    return loads;
}

void note_idle(const Node& node, const Request& request, const Layout& layout, const Loads& loads,
               bool has_divided_cores, Notes& notes) {
    std::vector<std::string> idle;
    const auto gpus = std::ranges::count(loads, 0, &Loads::value_type::second);
    if (gpus > 0 && !request.gpus_per_rank)
        idle.push_back(
            fmt::format("{} of {} {}", gpus, loads.size(), loads.begin()->first.part < 0 ? "GPUs" : "devices"));
    const bool surely_busy =
        request.cpu_only.empty() && 4 * layout.fewest_cores * count_of(layout.slots) >= 3 * count_of(node.cores);
    // Cores that are far from every GPU of the job are meant to stay idle.
    if ((gpus > 0 || loads.empty()) && !request.cores_per_rank && has_divided_cores && !surely_busy) {
        const auto used = union_of(layout.slots, &RankSlot::cpus) | union_of(layout.slots, &RankSlot::ccl_cpus);
        const int all = core_count(node, union_of(layout.groups, &Group::cpus));
        if (const int cores = all - core_count(node, used); 4 * cores > all)
            idle.push_back(fmt::format("{} of {} cores", cores, all));
    }
    if (idle.empty()) return;
    notes.push_back(fmt::format("the plan leaves {} idle; {}", fmt::join(idle, " and "),
                                request.fill            ? "start more ranks"
                                : request.gpus_per_rank ? "--fill, in place of --gpus-per-rank, uses them"
                                                        : "--fill uses them"));
}

/// Said by a rank on the fuller device, and if possible by neither the first nor the last, which a launch of several
/// programs most often leaves unwrapped.
void note_uneven(const Layout& layout, const Loads& loads, bool is_for_all_ranks, Plan& plan) {
    if (loads.empty()) return;
    const auto [least, most] = std::ranges::minmax_element(loads, {}, &Loads::value_type::second);
    if (most->second < 2 || least->second == most->second) return;
    const auto sharing = indices_where(layout.slots.size(), [&, fullest = most->first](int rank) {
        return holds(layout.devices_of(rank).leaves, fullest);
    });
    const auto note = fmt::format(
        "the load is uneven: {} has {} ranks and {} has {}; if some ranks need no GPU, name them with --cpu-only",
        most->first.name(), most->second, least->first.name(), least->second);
    const int speaker = sharing[0] == 0 ? sharing[1] : sharing[0];
    plan.ranks[speaker].notes.push_back(note);
    if (is_for_all_ranks) plan.notes.push_back(note);
}

/// A tile is cut into two or four slices, so some may find no rank.
void note_idle_slices(const Layout& layout, Notes& notes) {
    std::set<DeviceId> all;
    for (const auto& group : layout.groups)
        for (const auto& unit : group.units) all.insert(unit.devices.begin(), unit.devices.end());
    auto idle = all;
    for (const auto& slot : layout.slots)
        for (const auto device : layout.device_sets[slot.device_set].devices) idle.erase(device);
    if (idle.empty()) return;
    const auto tiles = loads_of(layout).size();
    notes.push_back(fmt::format("the plan leaves {} of {} slices idle; {}", idle.size(), all.size(),
                                layout.slots.size() <= tiles ? "--per tile gives each rank a whole tile"
                                                             : fmt::format("{} ranks would use them all", all.size())));
}

void note_cards(const Node& node, const Layout& layout, const Loads& loads, Notes& notes) {
    std::vector<DeviceId> driverless;
    std::vector<DeviceId> remote;
    bool fenced = false;
    for (int index = 0; index < count_of(node.cards); ++index) {
        const auto& card = node.cards[index];
        if (card.access == Access::no_driver && !card.integrated) driverless.push_back({index});
        fenced = fenced || (card.access == Access::denied && card.obstacle == Obstacle::cgroup);
    }
    for (const auto& [leaf, ranks] : loads)
        if (ranks > 0 && !node.card(leaf).has_local_cpus && !holds(remote, leaf.whole_card()))
            remote.push_back(leaf.whole_card());
    if (!driverless.empty() && !loads.empty())
        notes.push_back(fmt::format("no driver runs {}, so the plan uses the other GPUs; `tilebind check` tells more",
                                    joined_names(driverless, ", ")));
    if (!remote.empty())
        notes.push_back(fmt::format("no CPU is local to {}, so the nearest are used", joined_names(remote, ", ")));
    const auto open = fenced ? node.working_leaves() : std::vector<DeviceId>{};
    if (layout.slots.size() > 1 && !open.empty() && open.front().card == open.back().card)
        notes.emplace_back(
            "this rank's cgroup opens one GPU only. If other ranks hold others, they are unreachable and GPU "
            "transfers between ranks fail; with Slurm, use --gpu-bind=none and let tilebind choose");
}

}  // namespace

void note_far_cores(const Layout& layout, const Recipient& recipient, Notes& notes) {
    if (!layout.has_far_cores) return;
    if (recipient.far_cores_note.empty())
        notes.emplace_back("too few of this job's cores are local to its devices, so the nearest others are used");
    else
        notes.push_back(recipient.far_cores_note);
}

void add_remarks(const JobPlacement& placement, const Recipient& recipient, Plan& plan) {
    const auto& layout = placement.layout;
    const auto& request = placement.request;
    // A rank that knows nothing of the others has divided no cores, and may have divided no devices either.
    const bool knows_others = !recipient.lone_rank;
    if (!knows_others && layout.slots.size() == 1) return;
    const auto loads = loads_of(layout);
    note_cards(placement.node, layout, loads, plan.notes);
    if (request.per == Per::slice) {
        if (!request.gpus_per_rank && !request.one_of_many) note_idle_slices(layout, plan.notes);
    } else {
        note_idle(placement.node, request, layout, loads, knows_others && !request.keep_cpus, plan.notes);
        if (request.gpus_per_rank.value_or(1) == 1) note_uneven(layout, loads, knows_others, plan);
    }
    if (workers_per_rank(request) > 0 && !request.see && layout.slots.size() > 1 && !loads.empty())
        plan.notes.emplace_back(
            "each rank sees only its own GPU, and oneCCL is faster when it sees its peers; if the program can pick "
            "TILEBIND_DEVICE_INDEX, add --see job");
}

}  // namespace tilebind
