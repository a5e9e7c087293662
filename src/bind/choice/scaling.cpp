#include "choice/scaling.hpp"

#include "base/text.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

std::vector<Device> explicit_devices(const Device& root, bool slices) {
    const bool has_tiles = root.leaves.size() > 1;
    if (root.sub_devices.empty() || (!has_tiles && !slices)) return {root};
    return concatenated(root.sub_devices, [&](const Device& part) { return explicit_devices(part, slices); });
}

Device implicit_device(const View& view, const Device& root) {
    if (root.id->part < 0 || root.backend > Backend::opencl) return root;
    if (view.hierarchy == Hierarchy::flat)
        refuse(
            "implicit scaling needs cards as devices, and under FLAT only tiles are; set {}=COMPOSITE or COMBINED, or "
            "launch with `tilebind run --per card`",
            variable::hierarchy);
    const auto siblings = std::ranges::count_if(view.devices, [&](const Device& other) {
        return other.backend == root.backend && other.id && other.id->card == root.id->card;
    });
    if (siblings == 1) return root;
    const auto* card = find_device(view, root.id->whole_card());
    if (card == nullptr)
        refuse("implicit scaling needs {} as one device, and {} leaves only tiles of it; choose with {} instead",
               root.id->whole_card().name(), variable::selector, variable::ze_mask);
    return *card;
}

}  // namespace

std::vector<Device> scaled_gpus(const LiveView& seen, Scaling scaling, const std::vector<DeviceId>& bound) {
    const auto& view = seen.view;
    const bool slices = !bound.empty() && bound.front().slice >= 0;
    const auto discrete = seen.node.without_integrated(visible_leaves(view));
    std::vector<Device> devices;
    for (const auto& root : view.devices) {
        if (!root.id || (!holds(discrete, root.leaves.front()) && !holds(bound, *root.id))) continue;
        for (auto& device : scaling == Scaling::explicit_tiles ? explicit_devices(root, slices)
                                                               : std::vector{implicit_device(view, root)})
            if (!holds(devices, device.id, &Device::id)) devices.push_back(std::move(device));
    }
    return devices;
}

}  // namespace tilebind
