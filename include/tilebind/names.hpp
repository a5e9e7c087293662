#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tilebind/view.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// The GPU that `text` names: a tilebind name, PCI address, UUID, hwloc name, or a filter string of this view.
DeviceId resolve(const Node& node, const View& view, std::string_view text);
/// The device of the view that `text` names, GPU or not. Throws `not_found` for one that the view does not show.
const Device& shown_device(const Node& node, const View& view, std::string_view text);
/// The view's own record of a device from any view of this node. Throws `not_found` for a device of another node.
const Device& shown_device(const Node& node, const View& view, const Device& device);
/// A comma-separated list of such names, with ranges such as "gpu0-gpu2" and "0-3".
std::vector<DeviceId> resolve_list(const Node& node, const View& view, std::string_view text);

struct Name {
    std::string scheme;  ///< "tilebind", "pci", "uuid", "hwloc" or "filter".
    std::string text;
};

/// Every name that `resolve` turns back into this device.
std::vector<Name> names(const Node& node, const View& view, DeviceId device);

/// How variables spell the device: "flat_mask" (also COMBINED's) and "composite_mask" for ZE_AFFINITY_MASK, and
/// "selector" for ONEAPI_DEVICE_SELECTOR under this environment's masks. These are no names that `resolve` takes.
std::vector<Name> spellings(const Node& node, const Environment& environment, DeviceId device);

/// The variables that, added to `environment`, leave a process this device alone.
Variables isolate(const Node& node, const Environment& environment, DeviceId device);

}  // namespace tilebind
#pragma GCC visibility pop
