// A launch with tilebind is never worse than the same launch without it, and each option keeps its word.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>
#include <map>
#include <set>

#include "generators.hpp"

namespace tilebind {
namespace {

const int seeded = setenv("RC_PARAMS", "seed=20261226 max_success=600 noshrink=1", 0);

template <class Range>
int length(const Range& range) {
    return static_cast<int>(range.size());
}

int cores_of(const Node& node, const CpuSet& cpus) {
    return static_cast<int>(std::count_if(node.cores.begin(), node.cores.end(),
                                          [&](const Core& core) { return core.cpus.intersects(cpus); }));
}

enum class Pattern { all, blocks, shared_blocks, scattered };

Pattern any_pattern() {
    return generate::one_of({Pattern::all, Pattern::blocks, Pattern::shared_blocks, Pattern::scattered});
}

/// The items that a launcher or wrapper might leave a rank, and never none.
std::vector<int> some_of(int items, int rank, int ranks, Pattern pattern) {
    if (pattern == Pattern::shared_blocks) return some_of(items, rank / 2, (ranks + 1) / 2, Pattern::blocks);
    std::vector<int> own;
    for (int item = 0; item < items; ++item)
        if (pattern == Pattern::all ||
            (pattern == Pattern::blocks ? item * ranks / items == rank : generate::chance(3)))
            own.push_back(item);
    if (own.empty()) own.push_back(rank % items);
    return own;
}

std::vector<Grant> any_grants(const Node& node) {
    const auto leaves = node.working_leaves();
    const int ranks = generate::between(2, 8);
    const auto devices = any_pattern();
    const auto cpusets = generate::chance(2) ? Pattern::all : any_pattern();
    const auto pins = any_pattern();
    const bool reversed = generate::chance(2);
    const bool one_thread = generate::chance(2);
    std::vector<Grant> grants(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
        auto& grant = grants[rank];
        for (const int leaf : some_of(length(leaves), reversed ? ranks - 1 - rank : rank, ranks, devices))
            grant.devices.push_back(leaves[leaf]);
        for (const int core : some_of(length(node.cores), rank, ranks, cpusets)) grant.cpus |= node.cores[core].cpus;
        for (const int core : some_of(length(node.cores), rank, ranks, pins))
            for (const int cpu : node.cores[core].cpus.members())
                if (grant.cpus.contains(cpu) && (!one_thread || cpu == node.cores[core].cpus.first()))
                    grant.pinned.insert(cpu);
        if (grant.pinned.empty()) grant.pinned = grant.cpus;
    }
    return grants;
}

/// A random launch, with and without tilebind.
struct Launched {
    Node node = generate::node();
    std::vector<Grant> grants = any_grants(node);
    Request request = any_options();
    Plan made = plan(node, {}, grants, request);

    /// Those that ask for nothing that the guarantee would have to give way to.
    static Request any_options() {
        Request request;
        request.smt = generate::chance(4);
        request.fill = generate::chance(4);
        request.see = generate::one_of({See::own, See::own, See::job, See::all});
        request.order = generate::one_of({Order::cpu, Order::device, Order::round_robin});
        return request;
    }

    [[nodiscard]] int holders(DeviceId leaf) const {
        return static_cast<int>(
            std::count_if(grants.begin(), grants.end(), [&](const Grant& grant) { return has(grant.devices, leaf); }));
    }
    [[nodiscard]] int users(DeviceId leaf) const {
        return static_cast<int>(std::count_if(made.ranks.begin(), made.ranks.end(),
                                              [&](const Share& share) { return has(share.devices, leaf); }));
    }
    static bool has(const std::vector<DeviceId>& devices, DeviceId leaf) {
        return std::find(devices.begin(), devices.end(), leaf) != devices.end();
    }
};

RC_GTEST_PROP(Guarantee, NoRankLeavesItsGrantOrIsShownMore, ()) {
    const Launched launch;
    for (const auto& share : launch.made.ranks) {
        const auto& grant = launch.grants[share.rank];
        RC_ASSERT(!share.cpus.empty() && grant.cpus.contains(share.cpus));
        RC_ASSERT(!share.devices.empty());
        const auto shown = visible_leaves(view(launch.node, Environment().with(share.env)));
        for (const auto leaf : shown) RC_ASSERT(Launched::has(grant.devices, leaf));
        for (const auto leaf : share.devices) RC_ASSERT(Launched::has(shown, leaf));
    }
}

RC_GTEST_PROP(Guarantee, NoRankLosesAGpuOfItsOwnAndNoneIdlesBesideASharedOne, ()) {
    const Launched launch;
    for (const auto& share : launch.made.ranks) {
        const bool shares = std::any_of(share.devices.begin(), share.devices.end(),
                                        [&](DeviceId leaf) { return launch.users(leaf) > 1; });
        for (const auto leaf : launch.grants[share.rank].devices) {
            if (launch.holders(leaf) == 1) RC_ASSERT(Launched::has(share.devices, leaf));
            if (shares || launch.request.fill) RC_ASSERT(launch.users(leaf) > 0);
        }
    }
}

RC_GTEST_PROP(Guarantee, RanksThatWereApartStayApart, ()) {
    const Launched launch;
    for (const auto& one : launch.made.ranks)
        for (const auto& other : launch.made.ranks)
            if (!launch.grants[one.rank].pinned.intersects(launch.grants[other.rank].pinned))
                RC_ASSERT(!one.cpus.intersects(other.cpus));
}

RC_GTEST_PROP(Guarantee, ARankWithAGpuAndNearCoresToItselfKeepsAsManyCores, ()) {
    const Launched launch;
    for (const auto& share : launch.made.ranks) {
        const auto& grant = launch.grants[share.rank];
        const auto is_own_and_near = [&](DeviceId leaf) {
            return launch.holders(leaf) == 1 && launch.node.card(leaf).cpus.intersects(grant.pinned);
        };
        const auto overlaps = [&](const Grant& other) {
            return &other != &grant && other.pinned.intersects(grant.pinned);
        };
        if (std::any_of(grant.devices.begin(), grant.devices.end(), is_own_and_near) &&
            std::none_of(launch.grants.begin(), launch.grants.end(), overlaps))
            RC_ASSERT(cores_of(launch.node, share.cpus) >= cores_of(launch.node, grant.pinned));
    }
}

RC_GTEST_PROP(Rule5, PinnedJobsOnDifferentGpusStayApart, ()) {
    auto node = generate::node();
    for (auto& card : node.cards) card.access = Access::open;
    Request whole;
    whole.ranks = length(node.working_leaves());
    const auto homes = plan(node, {}, whole).ranks;
    RC_PRE(whole.ranks > 1 && whole.ranks <= length(node.cores));
    for (const auto& home : homes) {
        std::vector<Grant> grants(generate::between(1, home.cpus.size()), {home.devices, node.cpus()});
        for (int rank = 0; rank < length(grants); ++rank) grants[rank].pinned = node.cores[rank].cpus;
        for (const auto& share : plan(node, {}, grants, {}).ranks) RC_ASSERT(home.cpus.contains(share.cpus));
    }
}

RC_GTEST_PROP(Guarantee, ANoteNamesWhatIdles, ()) {
    const Launched launch;
    bool idle = false;
    for (const auto& share : launch.made.ranks) {
        for (const auto leaf : launch.grants[share.rank].devices) idle = idle || launch.users(leaf) == 0;
    }
    const auto says_so = [](const std::string& note) { return note.find(" idle") != std::string::npos; };
    if (idle) RC_ASSERT(std::any_of(launch.made.notes.begin(), launch.made.notes.end(), says_so));
}

RC_GTEST_PROP(Guarantee, EqualGrantsGiveTheCommonPlan, ()) {
    auto node = generate::node();
    node.allowed_cpus = generate::grant(node);
    auto request = Launched::any_options();
    request.see = See::own;
    request.ranks = generate::between(2, 12);
    const auto common = plan(node, {}, request);
    const auto met =
        plan(node, {}, std::vector<Grant>(request.ranks, {node.working_leaves(), node.allowed_cpus}), request);
    for (int rank = 0; rank < request.ranks; ++rank)
        RC_ASSERT(met.ranks[rank].env == common.ranks[rank].env && met.ranks[rank].cpus == common.ranks[rank].cpus);
}

RC_GTEST_PROP(Options, FillUsesEveryDeviceAndCoreOnce, ()) {
    auto node = generate::node();
    node.allowed_cpus = generate::grant(node);
    Request request;
    request.fill = true;
    request.ranks = generate::between(1, cores_of(node, node.allowed_cpus));
    std::map<DeviceId, int> users;
    CpuSet cpus;
    for (const auto& share : plan(node, {}, request).ranks) {
        for (const auto device : share.devices) ++users[device];
        RC_ASSERT(!cpus.intersects(share.cpus));
        cpus |= node.whole_cores(share.cpus);
    }
    RC_ASSERT(cpus.list() == node.allowed_cpus.list());
    RC_ASSERT(users.size() == node.working_leaves().size());
    if (request.ranks <= length(users))
        for (const auto& [device, count] : users) RC_ASSERT(count == 1);
}

RC_GTEST_PROP(Options, CpuOnlyRanksSeeNoGpuAndHaveTheirCores, ()) {
    const auto node = generate::node();
    Request request;
    request.ranks = generate::between(1, 6);
    request.fill = generate::chance(2);
    request.cpu_only.insert(generate::between(0, request.ranks - 1));
    request.cpu_only.insert(generate::between(0, request.ranks - 1));
    const int each = generate::between(1, 3);
    request.cpu_only_cores = each;
    RC_PRE(request.ranks + (each - 1) * request.cpu_only.size() <= length(node.cores));
    CpuSet cpus;
    for (const auto& share : plan(node, {}, request).ranks) {
        const bool cpu_only = request.cpu_only.contains(share.rank);
        RC_ASSERT(view(node, Environment().with(share.env)).devices.empty() == cpu_only);
        RC_ASSERT(share.devices.empty() == cpu_only);
        if (cpu_only) RC_ASSERT(share.cpus.size() == each);
        RC_ASSERT(!share.cpus.empty() && !cpus.intersects(share.cpus));
        cpus |= node.whole_cores(share.cpus);
    }
}

RC_GTEST_PROP(Options, RoundRobinDealsTheSameSharesToOtherRanks, ()) {
    const auto node = generate::node();
    const int devices = length(node.working_leaves());
    Request request;
    request.ranks = devices * generate::between(1, 3);
    std::multiset<std::string> ordinary;
    for (const auto& share : plan(node, {}, request).ranks)
        ordinary.insert(share.devices[0].name() + share.cpus.list());
    request.order = Order::round_robin;
    const auto dealt = plan(node, {}, request).ranks;
    for (const auto& share : dealt) {
        RC_ASSERT(!ordinary.extract(share.devices[0].name() + share.cpus.list()).empty());
        RC_ASSERT(share.devices == dealt[share.rank % devices].devices);
    }
}

RC_GTEST_PROP(Options, ThreadPlacesAreTheSharesCpusAndMemoryInterleavesOverTheirNodes, ()) {
    auto node = generate::node();
    node.allowed_cpus = generate::grant(node);
    Request request;
    request.ranks = generate::between(1, 8);
    request.smt = generate::chance(2);
    request.threads = Threads::spread;
    request.memory = MemoryPolicy::interleave;
    for (const auto& share : plan(node, {}, request).ranks) {
        std::string places(Environment().with(share.env).get("OMP_PLACES").value_or(""));
        std::erase_if(places, [](char c) { return c == '{' || c == '}'; });
        RC_ASSERT(CpuSet::parse(places).list() == share.cpus.list());
        for (const auto& memory : node.memories)
            RC_ASSERT(share.memory.contains(memory.id) == memory.cpus.intersects(share.cpus));
    }
}

}  // namespace
}  // namespace tilebind
