#pragma once

#include <string>
#include <vector>

#include "tilebind/view.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// A device in its runtime's own words, before it has a name.
struct RuntimeDevice {
    Backend backend = Backend::level_zero;
    DeviceType type = DeviceType::gpu;
    int platform = 0;
    int sycl_handle = -1;
    std::string uuid;  ///< 32 hexadecimal digits, or empty.
    std::string pci;
    bool is_slice = false;
    bool is_composite = false;
    bool is_listed = false;  ///< Among the runtime's composite devices.
    std::vector<RuntimeDevice> sub_devices;
    std::vector<RuntimeDevice> composite;  ///< The card that it is a component of, if any.
};

/// What real runtimes show, under tilebind's names.
struct LiveView {
    Node node;  ///< With any cards that the runtimes show and the given node lacks, numbered after its own.
    View view;
};

/// A predicted or live view, with all that it was made from.
struct Scene : LiveView {
    Environment environment;
};

/// Names root devices by PCI address, tile number and UUID. Where a driver gives no address the prediction supplies
/// the cards' names, and a note says so.
LiveView name_devices(Node node, const Environment& environment, const std::vector<RuntimeDevice>& roots);

/// How the GPUs of a live view differ from the prediction; empty if they agree.
std::vector<std::string> differences(const View& predicted, const LiveView& live);

}  // namespace tilebind
#pragma GCC visibility pop
