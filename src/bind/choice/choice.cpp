#include "tilebind/choice.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/names.hpp"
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

std::vector<Device> scaled_gpus(const Node& node, const View& view, Scaling scaling,
                                const std::vector<DeviceId>& assigned) {
    const bool slices = !assigned.empty() && assigned.front().slice >= 0;
    const auto discrete = node.without_integrated(visible_leaves(view));
    std::vector<Device> devices;
    for (const auto& root : view.devices) {
        if (!root.id || (!holds(discrete, root.leaves.front()) && !holds(assigned, *root.id))) continue;
        for (auto& device : scaling == Scaling::explicit_tiles ? explicit_devices(root, slices)
                                                               : std::vector{implicit_device(view, root)})
            if (!holds(devices, device.id, &Device::id)) devices.push_back(std::move(device));
    }
    return devices;
}

bool has_peers_on_node(const Environment& environment) try {
    return detect_rank(environment).local_size != 1;
} catch (const Error&) {
    return true;
}

}  // namespace

const Device& device_of(const LiveView& seen, const Share& share) {
    if (share.devices.empty())
        fail(ErrorKind::not_found, "rank {} has no GPU; test its share's devices first, and use the CPU without any",
             share.rank);
    const auto first = share.devices.front();
    const auto* device = find_device(seen.view, first);
    return device != nullptr ? *device : shown_device(seen.node, seen.view, first.without_slice().name());
}

DeviceChoice::DeviceChoice(const Node& node, const View& view, const Environment& environment, Scaling scaling,
                           DeviceType type) {
    require_parsed(view);
    const auto names = type == DeviceType::gpu ? environment.get(variable::assigned_devices).value_or("") : "";
    const auto assigned = parse_device_names(node, names).value_or(std::vector<DeviceId>{});
    if (type == DeviceType::gpu)
        devices_ = scaled_gpus(node, view, scaling, assigned);
    else
        devices_ = filtered(view.devices, [&](const Device& one) { return one.type == type; });

    for (int index = count() - 1; index >= 0 && !assigned.empty(); --index)
        if (assigned[0].contains(*devices_[index].id) || devices_[index].id->contains(assigned[0])) chosen_ = index;
    if (chosen_ >= 0) return;
    if (devices_.empty())
        why_unchosen_ = fmt::format("there is no {} device to choose; `tilebind ls --live` shows what the runtime has",
                                    name_of(type));
    else if (!names.empty())
        why_unchosen_ = fmt::format(
            "{}={} is not among the {} here; unset it, or set TILEBIND_NODE to the node that it was planned for",
            variable::assigned_devices, shown(names), counted(devices_.size(), "device"));
    else if (count() > 1 && has_peers_on_node(environment))
        why_unchosen_ = fmt::format(
            "this is one of several ranks and sees {}, so device 0 would be a guess; set one, bind first, "
            "or launch with `tilebind run`",
            counted(devices_.size(), "device"));
    else
        chosen_ = 0;
}

void DeviceChoice::set(int index) {
    if (index < 0 || index >= count())
        refuse("there is no device {}: the count is {}, and indices start at 0", index, count());
    chosen_ = index;
}

int DeviceChoice::get() const {
    const int chosen = chosen_;
    if (chosen < 0) throw Error(ErrorKind::not_found, why_unchosen_);
    return chosen;
}

}  // namespace tilebind
