#include "plan/home_cores.hpp"

#include "base/lists.hpp"
#include "node/locality.hpp"
#include "plan/devices.hpp"

namespace tilebind {
namespace {

/// A job that has all the CPUs but only some of the GPUs may have neighbours that it cannot see.
bool starts_from_home(const Node& node, const Group& group) {
    const auto leaves = concatenated(group.units, &DeviceSet::leaves).size();
    return group.has_gpus() && group.slices == 0 && !group.keeps_cores &&
           4 * core_count(node, group.cpus) > 3 * count_of(node.cores) &&
           leaves < node.without_integrated(node.leaves()).size();
}

}  // namespace

bool has_all_cpus(const Node& node) { return 4 * core_count(node, node.allowed_cpus) > 3 * count_of(node.cores); }

CpuSet home_cpus(const Node& node, const std::vector<DeviceId>& leaves) {
    const auto all = driven_leaves(node);
    if (all.empty()) return {};
    auto places = indices_below(all.size());
    const auto usable = has_all_cpus(node) ? node.allowed_cpus : node.cpus();
    const auto shares =
        CoreDivider(node, usable, claims_of(device_units(node, all, Per::tile), places)).as_many_as_fit();
    CpuSet cpus;
    for (const int place : places)
        if (holds(leaves, all[place])) cpus |= cpus_of_cores(node, shares.cores[place]);
    return cpus;
}

std::vector<CoreClaim> from_home(const Node& node, const Layout& layout, const std::vector<int>& slots,
                                 const CpuSet& usable, const std::vector<CoreClaim>& claims, int each) {
    const auto slot_at = [&](int at) -> const RankSlot& { return layout.slots[slots[at]]; };
    const auto suffices = [&](const CoreClaim& claim) {
        return core_count(node, claim.local & usable) >= each * count_of(claim.ranks);
    };
    std::vector<CoreClaim> narrowed;
    for (const auto& claim : claims) {
        std::vector<CoreClaim> homes;
        for (const int at : claim.ranks) {
            const auto& slot = slot_at(at);
            if (!claim.sides.empty() || !starts_from_home(node, layout.groups[slot.group])) return claims;
            if (homes.empty() || slot_at(homes.back().ranks[0]).device_set != slot.device_set)
                homes.push_back({home_cpus(node, layout.device_sets[slot.device_set].leaves) & claim.local, {}});
            homes.back().ranks.push_back(at);
        }
        if (std::ranges::all_of(homes, suffices)) {
            append(narrowed, homes);
            continue;
        }
        auto& wider = narrowed.emplace_back(CoreClaim{union_of(homes, &CoreClaim::local), claim.ranks});
        const auto first =
            std::ranges::find_if(node.cores, [&](const Core& core) { return core.cpus.intersects(wider.local); }) -
            node.cores.begin();
        for (std::size_t step = 0; step < node.cores.size() && !suffices(wider); ++step)
            wider.local |= node.cores[(first + step) % node.cores.size()].cpus & claim.local;
    }
    // Devices may have one home in common, and then the ranks must be free to look further.
    return CoreDivider(node, usable, narrowed).exactly(each).value_or(CoreShares{.cores = {}, .far = true}).far
               ? claims
               : narrowed;
}

}  // namespace tilebind
