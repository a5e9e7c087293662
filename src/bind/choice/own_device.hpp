#pragma once

#include <vector>

#include "tilebind/inventory.hpp"

namespace tilebind {

/// What a binding has given this process; empty without one.
std::vector<DeviceId> bound_devices(const Scene& scene);

/// Which of `devices` is this process's own. It waits for no other rank. Throws `not_found` if none is.
int own_index(const Scene& scene, const std::vector<Device>& devices, DeviceType type);

}  // namespace tilebind
