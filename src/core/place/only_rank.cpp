#include "place/only_rank.hpp"

#include "base/lists.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Whether a request leaves the program the very devices that it would have seen.
bool leaves_view_alone(const View& inherited, const Request& request, const DeviceSet& own) {
    if (request.gpus || request.parts > 1 || request.masks != Masks::automatic) return false;
    // A plan mends a setting under which the driver starts no device.
    if (!inherited.stopped.empty()) return false;
    const auto is_root = [&](DeviceId device) { return holds(inherited.devices, device, &Device::id); };
    return !request.per || std::ranges::all_of(own.devices, is_root);
}

bool is_mig_instance(const Node& node, DeviceId leaf) {
    return leaf.part >= 0 && node.card(leaf).parts[leaf.part].kind == PartKind::mig;
}

}  // namespace

Layout with_only_ranks_devices(const Node& node, const View& inherited, Layout layout) {
    auto& group = layout.groups.front();
    const auto& request = *group.request;
    // A rank that knows nothing of its peers is planned by itself too.
    const bool has_peers = request.ranks > 1 || request.one_of_many;
    layout.has_only_rank = layout.groups.size() == 1 && group.ranks.size() == 1 && !has_peers;
    if (!layout.has_only_rank || !group.has_gpus() || group.slices > 0 || request.keep_gpus) return layout;
    const int asked = request.gpus_per_rank.value_or(all_gpus);
    if (asked != all_gpus && asked != count_of(group.units)) return layout;

    const auto own = whole_devices(node, inherited, request, concatenated(group.units, &DeviceSet::leaves));
    group.keeps_view = leaves_view_alone(inherited, request, own);
    // No mask can show several instances of one GPU.
    const bool has_mig = std::ranges::any_of(own.leaves, [&](DeviceId leaf) { return is_mig_instance(node, leaf); });
    if (group.keeps_view || !has_mig) group.own = own;
    return layout;
}

}  // namespace tilebind
