#include "plan/numbering.hpp"

#include <tuple>

#include "base/lists.hpp"
#include "view/mask_writer.hpp"

namespace tilebind {
namespace {

/// The place of a leaf in its runtime's list, if no mask can change that.
std::optional<int> fixed_place(const Node& node, const View& inherited, const DeviceSet& device_set) {
    if (device_set.leaves.empty() || MaskWriter::can_order(node.card(device_set.leaves[0]).vendor)) return std::nullopt;
    int place = 0;
    for (const auto& root : inherited.devices)
        for (const auto leaf : root.leaves) {
            if (leaf == device_set.leaves[0]) return place;
            ++place;
        }
    return place;
}

/// A share that reaches beyond its devices' local cores still counts from the first of those.
int first_cpu(const RankSlot& slot, const DeviceSet& device_set, const Request& request) {
    if (request.keep_cpus) return device_set.local.first();
    if (device_set.local.contains(slot.cpus) || !device_set.local.intersects(slot.cpus)) return slot.cpus.first();
    return (slot.cpus & device_set.local).first();
}

}  // namespace

Layout numbered(const Node& node, const View& inherited, Layout layout) {
    std::vector<std::tuple<int, int, int>> order;  // Turn, place, slot.
    for (const auto& slot : layout.slots) {
        const auto& device_set = layout.device_sets[slot.device_set];
        const auto& request = *layout.groups[slot.group].request;
        const int place = request.order == Order::device ? 0 : first_cpu(slot, device_set, request);
        order.emplace_back(
            0, request.see == See::by_rank ? fixed_place(node, inherited, device_set).value_or(place) : place,
            count_of(order));
    }
    std::ranges::sort(order);
    const auto takes_turns = [](const Group& group) { return group.request->order == Order::round_robin; };
    if (std::ranges::any_of(layout.groups, takes_turns)) {
        std::vector<int> turns(layout.device_sets.size());
        std::vector<int> first_place(layout.device_sets.size());
        for (int at = 0; at < count_of(order); ++at) {
            auto& [turn, place, index] = order[at];
            if (!takes_turns(layout.groups[layout.slots[index].group])) continue;
            const int device_set = layout.slots[index].device_set;
            turn = turns[device_set]++;
            if (turn == 0) first_place[device_set] = at;
            place = first_place[device_set];
        }
        std::ranges::sort(order);
    }
    std::vector<RankSlot> slots(order.size());
    std::vector<int> filled(layout.groups.size());
    for (const auto& [turn, place, index] : order) {
        const int group = layout.slots[index].group;
        slots[layout.groups[group].ranks[filled[group]++]] = std::move(layout.slots[index]);
    }
    layout.slots = std::move(slots);
    return layout;
}

}  // namespace tilebind
