#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilebind/view.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// A set of backends and device types, with dpctl's bit values. An empty half stands for all; 0 matches nothing.
using DeviceMask = unsigned;
inline constexpr DeviceMask all_backends = 0x1F0000;
inline constexpr DeviceMask all_types = 0x3F;
DeviceMask mask_of(Backend backend);
DeviceMask mask_of(DeviceType type);

/// The root devices that match, in order.
std::vector<Device> get_devices(const View& view, DeviceMask mask = all_backends | all_types);
/// The device's index among the roots that match; -1 if it is no root or does not match.
int position_in_devices(const View& view, const Device& device, DeviceMask mask);

struct Ordinals {
    int overall = 0;
    int backend = 0;
    int type = 0;
    int backend_and_type = 0;
};

/// Empty for sub-devices and composite devices, as is the filter string.
std::optional<Ordinals> ordinals(const View& view, const Device& device);
std::optional<std::string> filter_string(const View& view, const Device& device, bool with_backend = true,
                                         bool with_type = true);

/// What SYCL's default selector gives the device.
int default_score(const Device& device);
/// The root that a SYCL filter string selects. Throws `bad_input` for bad syntax and `not_found` for no match.
const Device& select_device(const View& view, std::string_view filters);

}  // namespace tilebind
#pragma GCC visibility pop
