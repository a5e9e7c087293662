#include "place/numbering.hpp"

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

int place_of_slot(const Node& node, const View& inherited, const Layout& layout, int slot) {
    const auto& device_set = layout.devices_of(slot);
    const auto& request = *layout.group_of(slot).request;
    if (request.see == See::by_rank)
        if (const auto fixed = fixed_place(node, inherited, device_set)) return *fixed;
    return request.order == Order::device ? 0 : first_cpu(layout.slots[slot], device_set, request);
}

struct SortKey {
    int turn = 0;
    int place = 0;
    int slot = 0;
    auto operator<=>(const SortKey&) const = default;
};

bool takes_turns(const Group& group) { return group.request->order == Order::round_robin; }

/// For `--order round-robin`: the first slot of each device set, then the second of each in the same order, and so on.
std::vector<SortKey> in_turns(const Layout& layout, std::vector<SortKey> order) {
    std::vector<int> turns(layout.device_sets.size());
    std::vector<int> first_place(layout.device_sets.size());
    for (int at = 0; at < count_of(order); ++at) {
        auto& key = order[at];
        if (!takes_turns(layout.group_of(key.slot))) continue;
        const int device_set = layout.slots[key.slot].device_set;
        if (turns[device_set] == 0) first_place[device_set] = at;
        key.turn = turns[device_set];
        key.place = first_place[device_set];
        ++turns[device_set];
    }
    std::ranges::sort(order);
    return order;
}

}  // namespace

Layout numbered(const Node& node, const View& inherited, Layout layout) {
    auto order = transformed(indices_below(layout.slots.size()), [&](int slot) {
        return SortKey{0, place_of_slot(node, inherited, layout, slot), slot};
    });
    std::ranges::sort(order);
    if (std::ranges::any_of(layout.groups, takes_turns)) order = in_turns(layout, std::move(order));

    std::vector<RankSlot> by_rank(order.size());
    std::vector<int> numbered_in_group(layout.groups.size());
    for (const auto& key : order) {
        const int group = layout.slots[key.slot].group;
        const int rank = layout.groups[group].ranks[numbered_in_group[group]];
        ++numbered_in_group[group];
        by_rank[rank] = std::move(layout.slots[key.slot]);
    }
    layout.slots = std::move(by_rank);
    return layout;
}

}  // namespace tilebind
