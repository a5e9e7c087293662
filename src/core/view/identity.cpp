#include "tilebind/identity.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "tilebind/filter.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

DeviceNumber number_in_view(const View& counted_view, DeviceId id) {
    const auto* found = find_device(counted_view, id);
    const auto* card = found != nullptr ? parent_device(counted_view, *found) : nullptr;
    const auto* root = card != nullptr ? card : found;
    if (root == nullptr || root->position < 0)
        fail(ErrorKind::not_found,
             "{} has no number, since the runtime does not list it; for a card, use its Level Zero handle or set "
             "{}=COMPOSITE",
             id.name(), variable::hierarchy);
    if (!counted_view.order_known || !counted_view.devices_known)
        fail(ErrorKind::not_found,
             "the number of {} cannot be predicted here; ask a live view, or find the device by its PCI address",
             id.name());
    DeviceNumber number{position_in_devices(counted_view, *root, mask_of(root->backend)), std::nullopt};
    for (int index = 0; card != nullptr && index < count_of(card->sub_devices); ++index)
        if (card->sub_devices[index].id == id) number.sub_device = index;
    return number;
}

}  // namespace

std::string device_uuid(const LiveView& seen, const Device& device) {
    require_on_node(seen.node, device);
    if (!device.uuid.empty() || !device.id || device.id->slice >= 0) return device.uuid;
    if (!seen.node.has(*device.id)) return "";
    const auto digits = bare_uuid(seen.node.identity(*device.id).uuid);
    return digits.starts_with("mig") ? digits.substr(3) : digits;
}

std::string device_pci(const LiveView& seen, const Device& device) {
    require_on_node(seen.node, device);
    return device.id ? seen.node.card(*device.id).pci : "";
}

DeviceNumber device_number(const LiveView& seen, const Environment& environment, const Device& device) {
    require_on_node(seen.node, device);
    if (!device.id) fail(ErrorKind::not_found, "{} is no GPU, so it has no number among them", device.name);
    if (device.id->slice >= 0)
        fail(ErrorKind::not_found, "{} is a slice, which has no number; ask for its tile, {}", device.name,
             device.id->without_slice().name());
    if (device.backend <= Backend::opencl || !environment.has(variable::selector))
        return number_in_view(seen.view, *device.id);
    // CUDA and HIP also count the devices that SYCL's selector hides.
    auto without_selector = environment;
    without_selector.unset(variable::selector);
    return number_in_view(view(seen.node, without_selector), *device.id);
}

}  // namespace tilebind
