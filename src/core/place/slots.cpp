#include "place/slots.hpp"

#include <map>
#include <set>
#include <span>

#include "base/text.hpp"
#include "place/matching.hpp"
#include "place/strength.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// Where some ranks have to share devices anyway, none is left idle for the sake of whole device sets.
std::vector<DeviceSet> sets_to_spread(const Node& node, const Group& group, const Request& request, Notes& notes) {
    auto device_sets = choices_of(node, group, request);
    const int each = request.gpus_per_rank.value_or(1);
    const int devices = count_of(group.units);
    const int ranks = count_of(group.ranks);
    const auto is_other_vendor = [&](const DeviceSet& unit) {
        return node.card(unit.leaves[0]).vendor != node.card(group.units[0].leaves[0]).vendor;
    };
    if (each <= 1 || !group.has_gpus() || ranks <= count_of(device_sets) || devices % each == 0 ||
        std::ranges::any_of(group.units, is_other_vendor))
        return device_sets;
    notes.push_back(fmt::format(
        "{} with {} devices each need more than the {} here, so some are shared{}", counted(ranks, "rank"), each,
        devices, ranks <= devices ? fmt::format("; --gpus-per-rank {} shares none", devices / ranks) : ""));
    return overlapping_sets(group.units, each, ranks);
}

void spread_group(const Node& node, int index, Layout& layout) {
    const auto& group = layout.groups[index];
    auto device_sets =
        group.own.devices.empty() ? sets_to_spread(node, group, *group.request, layout.notes) : std::vector{group.own};
    if (group.takes_first) device_sets.resize(std::min(device_sets.size(), group.ranks.size()));
    for (const int device_set : spread_ranks(node, device_sets, count_of(group.ranks), group.cpus))
        layout.slots.push_back({index, count_of(layout.device_sets) + device_set});
    std::move(device_sets.begin(), device_sets.end(), std::back_inserter(layout.device_sets));
}

/// Keeps off the devices that are taken, if the others are enough for a rank.
Group without_taken(const Group& group, const std::set<DeviceId>& taken) {
    auto rest = group;
    std::erase_if(rest.units, [&](const DeviceSet& unit) {
        return std::ranges::any_of(unit.leaves, [&](DeviceId leaf) { return taken.contains(leaf); });
    });
    const int each = group.request->gpus_per_rank.value_or(1);
    return each != all_gpus && count_of(rest.units) >= each ? rest : group;
}

/// For groups that have devices in common. Loads come first, then strength, then nearness to the group's CPUs, then
/// spreading.
void match_groups(const Node& node, const std::vector<int>& groups, const std::set<DeviceId>& taken, Layout& layout) {
    std::vector<DeviceSet> device_sets;
    std::vector<Demand> demands;
    constexpr int beyond_any_distance = 4 * furthest_in_socket;
    const auto weakness = weakness_of_cards(node);
    CpuSet cpus;
    for (const int index : groups) {
        const auto& group = layout.groups[index];
        auto& demand = demands.emplace_back(Demand{count_of(group.ranks), {}});
        cpus |= group.cpus;
        for (auto& choice : choices_of(node, without_taken(group, taken), *group.request)) {
            const auto known = std::ranges::find_if(device_sets, [&](const DeviceSet& other) {
                return other.devices == choice.devices && other.leaves == choice.leaves;
            });
            const int distance = node.distance(group.cpus, choice.local);
            demand.costs[static_cast<int>(known - device_sets.begin())] =
                weakness[choice.leaves[0].card] * beyond_any_distance + distance;
            if (known == device_sets.end()) device_sets.push_back(std::move(choice));
        }
    }
    const auto matched = match(demands, spreading_order(node, device_sets, cpus));
    for (std::size_t i = 0; i < groups.size(); ++i)
        for (const int device_set : matched[i])
            layout.slots.push_back({groups[i], count_of(layout.device_sets) + device_set});
    std::move(device_sets.begin(), device_sets.end(), std::back_inserter(layout.device_sets));
}

}  // namespace

std::vector<DeviceSet> choices_of(const Node& node, const Group& group, const Request& request) {
    if (!group.has_gpus()) return group.units;
    const int each = request.gpus_per_rank == all_gpus ? count_of(group.units) : request.gpus_per_rank.value_or(1);
    auto device_sets = grouped_units(node, group.units, each);
    if (device_sets.empty())
        refuse("--gpus-per-rank {} is more than this job has of one vendor, among {}; ask for fewer, or for all", each,
               counted(group.units.size(), "device"));
    if (group.ranks.size() * device_sets.front().leaves.size() > limits::assignments)
        refuse("{} ranks with {} devices each is past the limit of {} in all; lower --gpus-per-rank",
               group.ranks.size(), device_sets.front().leaves.size(), limits::assignments);
    return device_sets;
}

Layout with_slots(const Node& node, Layout layout) {
    std::map<DeviceId, int> holders;
    if (layout.groups.size() > 1)
        for (const auto& group : layout.groups)
            for (const auto leaf : group.granted) holders[leaf] += group.own.devices.empty() ? 1 : 0;
    // By the size of a rank's set. Sets of unequal sizes cannot be matched as equals, so the largest go first.
    std::map<std::pair<bool, unsigned>, std::vector<int>, std::greater<>> overlapping;
    for (int index = 0; index < count_of(layout.groups); ++index) {
        const auto& group = layout.groups[index];
        const auto is_contested = [&](DeviceId leaf) { return holders.contains(leaf) && holders[leaf] > 1; };
        if (group.own.devices.empty() && std::ranges::any_of(group.granted, is_contested))
            overlapping[{group.per == Per::card, group.request->gpus_per_rank.value_or(1)}].push_back(index);
        else
            spread_group(node, index, layout);
    }
    std::set<DeviceId> taken;
    for (const auto& [size, groups] : overlapping) {
        const auto earlier = layout.slots.size();
        match_groups(node, groups, taken, layout);
        for (const auto& slot : std::span(layout.slots).subspan(earlier))
            for (const auto leaf : layout.device_sets[slot.device_set].leaves) taken.insert(leaf);
    }
    return layout;
}

}  // namespace tilebind
