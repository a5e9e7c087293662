#pragma once

#include <optional>
#include <string>

#include "tilebind/inventory.hpp"

// What a program needs to reach a device of a view through the device's own runtime. Each function takes any root,
// sub-device or composite device, and throws `not_found` for a GPU that the node lacks.
#pragma GCC visibility push(default)
namespace tilebind {

/// Hexadecimal digits in lower case, without a prefix or dashes. Empty where neither the runtime nor the node tells.
std::string device_uuid(const LiveView& seen, const Device& device);
/// That of its card, as "0000:18:00.0". Empty where the node has none.
std::string device_pci(const LiveView& seen, const Device& device);

/// How CUDA, HIP and OpenMP offload count.
struct DeviceNumber {
    int device = 0;                 ///< For cudaSetDevice, hipSetDevice or omp_set_default_device.
    std::optional<int> sub_device;  ///< For a tile under COMPOSITE: its index within that device.
};

/// `environment` is the view's. Throws for a device that has no number, and where the order cannot be known.
DeviceNumber device_number(const LiveView& seen, const Environment& environment, const Device& device);

}  // namespace tilebind
#pragma GCC visibility pop
