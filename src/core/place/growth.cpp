#include "place/growth.hpp"

#include "base/lists.hpp"
#include "node/locality.hpp"

namespace tilebind {
namespace {

/// Unless an option has counted its cores.
bool may_grow(const Layout& layout, int rank) {
    const auto& group = layout.group_of(rank);
    return !layout.slots[rank].cpus.empty() && !group.cpu_only && !group.request->cores_per_rank;
}

CpuSet cpus_in_use(const Layout& layout) {
    return union_of(layout.slots, &RankSlot::cpus) | union_of(layout.slots, &RankSlot::ccl_cpus);
}

/// By rank: its part of the idle cores, the nearest first. All ranks take those at one distance before any goes
/// further.
std::vector<std::vector<int>> dealt_idle_cores(const Node& node, const Layout& layout) {
    const auto used = cpus_in_use(layout);
    const auto job = union_of(layout.groups, &Group::cpus);
    const auto idle = indices_where(node.cores.size(), [&](int core) {
        return node.cores[core].cpus.intersects(job) && !node.cores[core].cpus.intersects(used);
    });
    const auto ranks = indices_where(layout.slots.size(), [&](int rank) { return may_grow(layout, rank); });
    const auto each = idle.size() / ranks.size();
    std::vector<std::vector<int>> dealt(layout.slots.size());
    if (each == 0) return dealt;

    std::vector<std::tuple<int, int, int>> offers;  // Distance, rank, core.
    for (const int rank : ranks)
        for (const int core : idle)
            if (const auto& cpus = node.cores[core].cpus; cpus.intersects(layout.group_of(rank).cpus))
                offers.emplace_back(node.distance(layout.slots[rank].cpus, cpus), rank, core);
    std::ranges::sort(offers);
    Bitmap taken;
    for (const auto& [distance, rank, core] : offers) {
        if (dealt[rank].size() == each || taken.contains(core)) continue;
        dealt[rank].push_back(core);
        taken.insert(core);
    }
    return dealt;
}

/// 0 for a pin that cannot be the rank's alone, such as a whole socket for each of many ranks.
int own_pinned_cores(const Node& node, const Layout& layout, int rank) {
    if (layout.pins.empty()) return 0;
    const int pinned = core_count(node, layout.pins[rank]);
    const int allowed = core_count(node, node.allowed_cpus);
    return pinned < allowed && pinned * count_of(layout.slots) <= allowed ? pinned : 0;
}

/// Adds members of `more` in their order, until there are `wanted`.
void add_up_to(int wanted, const CpuSet& more, CpuSet& cpus) {
    for (const int cpu : more.members())
        if (cpus.size() < wanted) cpus.insert(cpu);
}

}  // namespace

Layout with_grown_shares(const Node& node, int threads, Layout layout) {
    if (layout.fewest_cores == 0 || (threads == 0 && layout.pins.empty())) return layout;
    const auto used = cpus_in_use(layout);
    std::vector<std::vector<int>> dealt;
    const auto idle_cores_for = [&](int rank) -> const std::vector<int>& {
        if (dealt.empty()) dealt = dealt_idle_cores(node, layout);
        return dealt[rank];
    };
    auto slots = layout.slots;
    for (int rank = 0; rank < count_of(slots); ++rank) {
        if (!may_grow(layout, rank)) continue;
        const auto& group = layout.group_of(rank);
        auto& cpus = slots[rank].cpus;
        if (const int pinned = own_pinned_cores(node, layout, rank); pinned > 0 && pinned > core_count(node, cpus))
            for (const int core : idle_cores_for(rank)) {
                const auto usable = node.cores[core].cpus & group.cpus;
                const int more = group.request->smt ? usable.size() : 1;
                if (core_count(node, cpus) < pinned) add_up_to(cpus.size() + more, usable, cpus);
            }
        if (threads <= cpus.size()) continue;

        auto grown = cpus;
        add_up_to(threads, (node.whole_cores(cpus) & group.cpus) - used, grown);
        if (grown.size() < threads)
            for (const int core : idle_cores_for(rank)) add_up_to(threads, node.cores[core].cpus & group.cpus, grown);
        if (grown.size() == threads) cpus = std::move(grown);
    }
    layout.slots = std::move(slots);
    return layout;
}

Layout with_shared_cores(const Node& node, Layout layout) {
    const auto local_of = [&](int rank) -> const CpuSet& { return layout.devices_of(rank).local; };
    const auto shares = [&](int rank) { return layout.group_of(rank).request->share_cores && may_grow(layout, rank); };
    const auto sharers = indices_where(layout.slots.size(), shares);
    if (sharers.empty()) return layout;
    const auto used = node.whole_cores(cpus_in_use(layout));
    auto slots = layout.slots;
    for (const int rank : sharers) {
        const auto neighbours = filtered(sharers, [&](int other) { return local_of(other) == local_of(rank); });
        const auto theirs = union_of(neighbours, [&](int other) { return layout.slots[other].cpus; });
        auto& slot = slots[rank];
        slot.threads = slot.cpus.size();
        slot.sharing = count_of(neighbours);
        slot.cpus = (node.whole_cores(theirs) | (local_of(rank) - used)) & layout.group_of(rank).cpus;
    }
    layout.slots = std::move(slots);
    return layout;
}

}  // namespace tilebind
