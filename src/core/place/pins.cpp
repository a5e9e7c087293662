#include "place/pins.hpp"

#include <map>

#include "base/lists.hpp"

namespace tilebind {

namespace {

CpuSet planned_cpus(const std::vector<Grant>& grants, const Layout& layout, int rank) {
    const auto& slot = layout.slots[rank];
    return layout.groups[slot.group].request->keep_cpus ? pin_of(grants[rank]) : slot.cpus;
}

}  // namespace

CpuSet pin_of(const Grant& grant) {
    return grant.pinned.intersects(grant.cpus) ? grant.pinned & grant.cpus : grant.cpus;
}

std::vector<int> settled_ranks(const Node& node, const std::vector<Grant>& grants, const Layout& layout) {
    CpuSet pinned;
    CpuSet pinned_twice;
    for (const auto& grant : grants) {
        const auto pin = pin_of(grant);
        pinned_twice |= pinned & pin;
        pinned |= pin;
    }
    std::vector<int> settled;
    for (const auto& group : layout.groups) {
        const auto pin = pin_of(grants[group.ranks[0]]);
        if (!group.own.local.intersects(pin) || pin.intersects(pinned_twice)) continue;
        // A lone rank that may run anywhere was given no cores in particular.
        const auto is_near = [&](const Card& card) { return card.cpus.intersects(pin); };
        if (grants.size() > 1 || !std::ranges::all_of(node.cards, is_near)) settled.push_back(group.ranks[0]);
    }
    return settled;
}

bool loses_cores(const Node& node, const std::vector<Grant>& grants, const Layout& layout,
                 const std::vector<int>& settled) {
    return std::ranges::any_of(settled, [&](int rank) {
        const auto& slot = layout.slots[rank];
        const auto pin = pin_of(grants[rank]);
        // Cores that an option has reserved are no loss.
        const auto had = layout.is_at_home ? pin : pin & layout.groups[slot.group].cpus;
        return core_count(node, planned_cpus(grants, layout, rank)) < core_count(node, had);
    });
}

bool brings_together(const Node& node, const std::vector<Grant>& grants, const Layout& layout) {
    for (const bool by_cores : {false, true}) {
        const auto widened = [&](const CpuSet& cpus) { return by_cores ? node.whole_cores(cpus) : cpus; };
        std::vector<CpuSet> pins;
        std::map<int, std::vector<int>> users;  // By CPU: one rank for each different pin.
        for (int rank = 0; rank < count_of(grants); ++rank) {
            const auto& pin = pins.emplace_back(widened(pin_of(grants[rank])));
            for (const int cpu : widened(planned_cpus(grants, layout, rank)).members()) {
                auto& others = users[cpu];
                if (std::ranges::any_of(others, [&](int other) { return !pin.intersects(pins[other]); })) return true;
                if (others.empty() || pins[others.back()] != pin) others.push_back(rank);
            }
        }
    }
    return false;
}

}  // namespace tilebind
