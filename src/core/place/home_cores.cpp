#include "place/home_cores.hpp"

#include "base/lists.hpp"
#include "node/locality.hpp"
#include "place/devices.hpp"
#include "place/wider_cores.hpp"

namespace tilebind {
namespace {

/// Sites reserve up to one core in eight, and spread those over the sockets.
bool is_nearly_all(const Node& node, const CpuSet& cpus) {
    std::map<int, int> all;
    std::map<int, int> had;
    for (const auto& core : node.cores) {
        ++all[core.socket];
        if (core.cpus.intersects(cpus)) ++had[core.socket];
    }
    return std::ranges::all_of(all, [&](const auto& socket) { return 8 * had[socket.first] >= 7 * socket.second; });
}

/// A job that has all the CPUs but only some of the GPUs may have neighbours that it cannot see.
bool starts_from_home(const Node& node, const Group& group) {
    const auto leaves = concatenated(group.units, &DeviceSet::leaves).size();
    return group.has_gpus() && group.slices == 0 && !group.keeps_cores && is_nearly_all(node, group.cpus) &&
           leaves < node.without_integrated(node.leaves()).size();
}

}  // namespace

bool has_all_cpus(const Node& node) { return is_nearly_all(node, node.allowed_cpus); }

bool was_given_cpus(const Node& node) {
    return !has_all_cpus(node) || !node.whole_cores(node.allowed_cpus).contains(node.site_cpus);
}

CpuSet home_cpus(const Node& node, const std::vector<DeviceId>& leaves) {
    const auto all = driven_leaves(node);
    if (all.empty()) return {};
    auto places = indices_below(all.size());
    const auto usable = has_all_cpus(node) ? node.allowed_cpus : node.cpus();
    const auto claims = claims_of(device_units(node, all, Per::tile), places);
    const auto shares = over_sockets(node, usable, claims, CoreDivider(node, usable, claims).as_many_as_fit());
    CpuSet cpus;
    for (const int place : places)
        if (holds(leaves, all[place])) cpus |= cpus_of_cores(node, shares.cores[place]);
    return cpus;
}

Layout kept_at_home(const Node& node, Layout layout) {
    std::vector<DeviceId> leaves;
    for (const auto& group : layout.groups) {
        const auto& request = *group.request;
        if (request.cores_per_rank || request.fill || request.keep_cpus || request.cpus) return layout;
        append(leaves, concatenated(group.units, &DeviceSet::leaves));
    }
    sort_unique(leaves);
    const auto job = union_of(layout.groups, &Group::cpus);
    const auto home = home_for_pins(node, leaves, job, layout.pinned_cores);
    const auto reaches_home = [&](const Group& group) { return group.cpus.intersects(home); };
    if (!std::ranges::all_of(layout.groups, reaches_home)) return layout;
    for (auto& group : layout.groups) group.cpus &= home;
    layout.is_at_home = true;
    return layout;
}

CpuSet home_for_pins(const Node& node, const std::vector<DeviceId>& leaves, const CpuSet& job, int pinned_cores) {
    const bool has_some_gpus = !leaves.empty() && leaves.size() < driven_leaves(node).size();
    if (!has_some_gpus || pinned_cores == 0 || pinned_cores >= core_count(node, job)) return {};
    auto home = home_cpus(node, leaves);
    const int home_cores = core_count(node, home);
    const bool fits = pinned_cores <= home_cores && core_count(node, home & job) == home_cores;
    return fits ? home : CpuSet{};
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
    const auto trial = CoreDivider(node, usable, narrowed).exactly(each);
    return trial && !trial->far ? narrowed : claims;
}

}  // namespace tilebind
