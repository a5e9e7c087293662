#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>
#include <map>
#include <set>

#include "generators.hpp"

namespace tilebind {
namespace {

// RC_PARAMS in the environment overrides this, for a longer search.
const int seeded = setenv("RC_PARAMS", "seed=20261225 max_success=400 noshrink=1", 0);

Request some_ranks(const Node& node) {
    Request request;
    request.ranks = generate::between(2, 3 * static_cast<int>(node.working_leaves().size()));
    return request;
}

/// Indices into Node::cores.
std::set<int> cores_in(const Node& node, const CpuSet& cpus) {
    std::set<int> cores;
    for (std::size_t i = 0; i < node.cores.size(); ++i)
        if (node.cores[i].cpus.intersects(cpus)) cores.insert(static_cast<int>(i));
    return cores;
}

/// The ranks that are local to each set of allowed CPUs, by the set's text.
std::map<std::string, std::vector<const Share*>> by_locality(const Node& node, const Plan& made) {
    std::map<std::string, std::vector<const Share*>> groups;
    for (const auto& share : made.ranks)
        groups[(node.card(share.devices.at(0)).cpus & node.allowed_cpus).list()].push_back(&share);
    return groups;
}

/// Some devices have too few of the job's cores for the rules of an ordinary plan.
bool is_cramped(const Plan& made) {
    return std::any_of(made.notes.begin(), made.notes.end(), [](const std::string& note) {
        return note.starts_with("too few") || note.starts_with("there are");
    });
}

template <class Counts>
int spread_of(const Counts& counts) {
    const auto [least, most] = std::minmax_element(counts.begin(), counts.end(),
                                                   [](const auto& a, const auto& b) { return a.second < b.second; });
    return most->second - least->second;
}

RC_GTEST_PROP(Plan, LoadsDifferByAtMostOneRank, ()) {
    auto node = generate::node();
    node.allowed_cpus = generate::grant(node);
    std::map<DeviceId, int> load;
    for (const auto leaf : node.working_leaves()) load[leaf] = 0;
    for (const auto& share : plan(node, {}, some_ranks(node)).ranks) {
        RC_ASSERT(share.devices.size() == 1U);
        ++load.at(share.devices[0]);
    }
    RC_ASSERT(spread_of(load) <= 1);
}

RC_GTEST_PROP(Plan, FewRanksSpreadOverSocketsThenCards, ()) {
    const auto node = generate::node();
    const auto leaves = node.working_leaves();
    Request request;
    const auto is_alike = [&](const Card& card) { return card.vendor == node.cards[0].vendor; };
    RC_PRE(leaves.size() > 1U && std::all_of(node.cards.begin(), node.cards.end(), is_alike));
    request.ranks = generate::between(2, static_cast<int>(leaves.size()));
    const auto socket_of = [&](DeviceId leaf) { return node.sockets(node.card(leaf).cpus).first(); };
    std::map<int, int> on_socket;
    std::map<int, int> on_card;
    std::set<DeviceId> used;
    for (const auto& share : plan(node, {}, request).ranks) {
        used.insert(share.devices[0]);
        ++on_socket[socket_of(share.devices[0])];
        ++on_card[share.devices[0].card];
    }
    for (const auto free : leaves)
        for (const auto busy : used) {
            if (used.contains(free)) continue;
            RC_ASSERT(on_socket[socket_of(busy)] <= on_socket[socket_of(free)] + 1);
            if (socket_of(busy) == socket_of(free)) RC_ASSERT(on_card[busy.card] <= on_card[free.card] + 1);
        }
}

/// The allowed cores of the sockets that the ranks' devices are on.
int cores_on_sockets(const Node& node, const Plan& made) {
    Bitmap sockets;
    for (const auto& share : made.ranks) sockets |= node.sockets(node.card(share.devices[0]).cpus);
    const auto counts = [&](const Core& core) { return sockets.contains(core.socket); };
    return static_cast<int>(std::count_if(node.cores.begin(), node.cores.end(), counts));
}

bool uses_every_gpu(const Node& node, const Plan& made) {
    return made.ranks.size() >= node.working_leaves().size() &&
           node.working_leaves() == node.without_integrated(node.leaves());
}

RC_GTEST_PROP(Plan, CoresAreGrantedNearAndInOrder, ()) {
    auto node = generate::node();
    node.keep_to(generate::grant(node));
    const auto made = plan(node, {}, some_ranks(node));
    int previous = -1;
    for (const auto& share : made.ranks) {
        RC_ASSERT(!share.cpus.empty() && node.allowed_cpus.contains(share.cpus));
        const auto near = share.cpus & node.card(share.devices[0]).cpus;
        RC_ASSERT(!near.empty() || is_cramped(made));
        const int first = (near.empty() ? share.cpus : near).first();
        RC_ASSERT(first >= previous);
        previous = first;
    }
}

RC_GTEST_PROP(Plan, AJobThatWasGivenSomeCoresDividesThemAll, ()) {
    auto node = generate::node();
    node.keep_to(generate::grant(node));
    RC_PRE(node.allowed_cpus != node.cpus());
    const auto made = plan(node, {}, some_ranks(node));
    const auto each = cores_in(node, node.allowed_cpus).size() / made.ranks.size();
    RC_PRE(each > 0U);
    CpuSet used;
    for (const auto& share : made.ranks) {
        RC_ASSERT(cores_in(node, share.cpus).size() == each && node.whole_cores(share.cpus) == share.cpus);
        RC_ASSERT(!used.intersects(share.cpus));
        used |= share.cpus;
    }
}

RC_GTEST_PROP(Plan, AJobThatUsesEveryGpuLeavesOnlyARemainderIdleOnTheirSockets, ()) {
    const auto node = generate::node();
    const auto made = plan(node, {}, some_ranks(node));
    RC_PRE(uses_every_gpu(node, made) && !is_cramped(made));
    CpuSet used;
    for (const auto& share : made.ranks) {
        RC_ASSERT(node.sockets(node.card(share.devices[0]).cpus) == node.sockets(share.cpus));
        RC_ASSERT(!used.intersects(share.cpus));
        used |= node.whole_cores(share.cpus);
    }
    RC_ASSERT(cores_on_sockets(node, made) - cores_in(node, used).size() < made.ranks.size());
}

RC_GTEST_PROP(Plan, OtherwiseCoresAreLocalAsManyAsFitAndKeepToCaches, ()) {
    const auto node = generate::node();
    const auto made = plan(node, {}, some_ranks(node));
    const auto groups = by_locality(node, made);
    RC_PRE(!is_cramped(made));
    std::size_t fit = node.cores.size();
    for (const auto& [cpus, shares] : groups)
        fit = std::min(fit, cores_in(node, CpuSet::parse(cpus)).size() / shares.size());
    RC_PRE(!uses_every_gpu(node, made) ||
           cores_on_sockets(node, made) < static_cast<int>((fit + 1) * made.ranks.size()));
    for (const auto& share : made.ranks) {
        RC_ASSERT(share.cpus.size() == static_cast<int>(fit) && cores_in(node, share.cpus).size() == fit);
        RC_ASSERT(node.card(share.devices[0]).cpus.contains(share.cpus));
    }

    for (const auto& [cpus, shares] : groups) {
        const auto cores = cores_in(node, CpuSet::parse(cpus));
        std::map<int, std::size_t> in_cache;
        for (const int core : cores) ++in_cache[node.cores[core].cache];
        std::size_t room = 0;
        for (const auto& [cache, count] : in_cache) room += count / std::max<std::size_t>(fit, 1);
        std::set<int> taken;
        for (const auto* share : shares)
            for (const int core : cores_in(node, share->cpus)) {
                if (cores.size() >= shares.size()) RC_ASSERT(taken.insert(core).second);
                if (room >= shares.size())
                    RC_ASSERT(node.cores[core].cache == node.cores[*cores_in(node, share->cpus).begin()].cache);
            }
    }
}

RC_GTEST_PROP(Plan, ReservingACpuReservesItsCoreAndSmtTakesWholeOnes, ()) {
    const auto node = generate::node();
    RC_PRE(node.cores.size() > 1U);
    Request request;
    request.smt = true;
    const auto& reserved = node.cores[generate::between(0, static_cast<int>(node.cores.size()) - 1)].cpus;
    request.reserve.insert(reserved.last());
    const auto cpus = plan(node, {}, request).ranks[0].cpus;
    RC_ASSERT(!cpus.intersects(reserved));
    RC_ASSERT(node.whole_cores(cpus).list() == cpus.list());
}

Request any_request(const Node& node) {
    auto request = some_ranks(node);
    if (generate::chance(8)) request.ranks = 1;
    request.per = generate::one_of({Per::tile, Per::tile, Per::card, Per::slice});
    request.see = generate::one_of({See::own, See::own, See::job, See::all, See::by_rank});
    request.order = generate::one_of({Order::cpu, Order::device, Order::round_robin});
    request.masks = generate::one_of({Masks::automatic, Masks::numbers, Masks::uuids});
    request.threads = generate::one_of({Threads::none, Threads::close});
    if (generate::chance(4)) request.gpus_per_rank = generate::one_of({2, 3, all_gpus});
    request.fill = !request.gpus_per_rank && generate::chance(3);
    return request;
}

/// Empty if the request is refused for one of the reasons that the generators can cause.
std::optional<Plan> plan_if_possible(const Node& node, const Environment& environment, const Request& request) {
    RC_LOG() << to_snapshot(node, false) << request.ranks << " ranks";
    for (const auto& option : request_options())
        if (option.get != nullptr && !option.get(request).empty())
            RC_LOG() << " --" << option.name << ' ' << option.get(request);
    for (const auto& [name, value] : environment.all()) RC_LOG() << ' ' << name << '=' << value;
    try {
        return plan(node, environment, request);
    } catch (const Error& error) {
        const std::string message = error.what();
        for (const char* cause : {"leaves no GPU", "is hidden by", "hierarchy is unknown", "--per slice needs",
                                  "into slices", "--see by-rank", "--gpus-per-rank"})
            if (message.find(cause) != std::string::npos) return std::nullopt;
        throw;
    }
}

RC_GTEST_PROP(Law, TheViewUnderAPlannedEnvironmentIsThePlannedDevices, ()) {
    const auto node = generate::node();
    const auto inherited = generate::environment(node);
    const auto request = any_request(node);
    const auto made = plan_if_possible(node, inherited, request);
    RC_PRE(made.has_value());
    // A plan mends a slice setting under which no device starts.
    auto masks = inherited;
    masks.unset("ZEX_NUMBER_OF_CCS");
    const auto granted = visible_leaves(view(node, masks));
    for (const auto& share : made->ranks) {
        const auto environment = inherited.with(share.env);
        const auto seen = view(node, environment);
        const auto leaves = visible_leaves(seen);
        RC_ASSERT(std::includes(granted.begin(), granted.end(), leaves.begin(), leaves.end()));
        if (request.see == See::all) RC_ASSERT(leaves.size() == granted.size());
        if (environment.get("ZE_AFFINITY_MASK") != inherited.get("ZE_AFFINITY_MASK"))
            RC_ASSERT(environment.has("ZE_FLAT_DEVICE_HIERARCHY"));

        std::set<DeviceId> planned;
        std::istringstream indices{std::string(environment.get("TILEBIND_DEVICE_INDEX").value())};
        for (const auto device : share.devices) {
            std::string index;
            std::getline(indices, index, ',');
            const auto root = get_devices(seen, mask_of(backend_of(node.card(device).vendor))).at(std::stoi(index));
            RC_ASSERT(root.name == device.without_slice().name());
            if (request.see == See::by_rank && request.ranks > 1)
                RC_ASSERT(index == environment.get("LOCAL_RANK").value_or(""));
            if (device.slice >= 0) RC_ASSERT(root.sub_devices.at(device.slice).name == device.name());
            planned.insert(device.without_slice());
        }
        if (request.see == See::own && request.ranks > 1) RC_ASSERT(seen.devices.size() == planned.size());
    }
}

RC_GTEST_PROP(Plan, AnInheritedHierarchyIsKept, ()) {
    const auto node = generate::node();
    const auto inherited = generate::environment(node);
    const auto made = plan_if_possible(node, inherited, some_ranks(node));
    RC_PRE(made && inherited.has("ZE_FLAT_DEVICE_HIERARCHY"));
    for (const auto& share : made->ranks)
        RC_ASSERT(inherited.with(share.env).get("ZE_FLAT_DEVICE_HIERARCHY") ==
                  inherited.get("ZE_FLAT_DEVICE_HIERARCHY"));
}

RC_GTEST_PROP(Plan, JobsThatShareANodeShareNothingElse, ()) {
    const auto node = generate::node();
    Request request;
    request.parts = generate::between(1, static_cast<int>(node.working_leaves().size()));
    request.gpus_per_rank = all_gpus;
    std::set<DeviceId> devices;
    CpuSet cpus;
    for (; request.part < request.parts; ++request.part) {
        const auto made = plan(node, {}, request);
        for (const auto device : made.ranks[0].devices) RC_ASSERT(devices.insert(device).second);
        if (!is_cramped(made)) RC_ASSERT(!cpus.intersects(made.ranks[0].cpus));
        cpus |= node.whole_cores(made.ranks[0].cpus);
    }
}

RC_GTEST_PROP(Audit, FindsNoFaultInAPlanThatHasRoom, ()) {
    auto node = generate::node();
    if (generate::chance(2)) node.allowed_cpus = generate::grant(node);
    const auto inherited = generate::environment(node);
    auto request = any_request(node);
    request.smt = generate::chance(3);
    request.memory = generate::one_of({MemoryPolicy::first_touch, MemoryPolicy::local});
    const auto made = plan_if_possible(node, inherited, request);
    RC_PRE(made.has_value());
    RC_PRE(!is_cramped(*made));
    for (const auto& finding : audit(node, placements_of(node, inherited, *made)).findings)
        RC_FAIL(finding.kind + ": " + finding.message);
}

RC_GTEST_PROP(Names, EveryPrintedNameSelectsItsDeviceAgain, ()) {
    const auto node = generate::node();
    const auto environment = generate::environment(node);
    const auto seen = view(node, environment, {generate::chance(2), generate::chance(2)});
    for (const auto leaf : node.leaves())
        for (const auto device : {leaf, leaf.whole_card()})
            for (const auto& name : names(node, seen, device))
                RC_ASSERT(resolve(node, seen, name.text).name() == device.name());
    for (const auto& root : seen.devices) {
        for (const int form : {0, 1, 2, 3})
            RC_ASSERT(select_device(seen, filter_string(seen, root, form / 2 != 0, form % 2 != 0).value()).position ==
                      root.position);
        for (const auto& part : root.sub_devices) RC_ASSERT(resolve(node, seen, part.name).name() == part.name);
    }
}

RC_GTEST_PROP(Names, TheIsolatingVariablesLeaveThatDeviceAlone, ()) {
    const auto node = generate::node();
    const auto environment = generate::environment(node);
    for (const auto leaf : node.working_leaves()) {
        const auto seen = view(node, environment.with(isolate(node, environment, leaf)));
        RC_ASSERT(seen.devices.size() == 1U);
        RC_ASSERT(seen.devices[0].name == leaf.name());
    }
}

}  // namespace
}  // namespace tilebind
