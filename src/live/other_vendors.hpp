#pragma once

#include <vector>

#include "tilebind/live.hpp"

namespace tilebind {

std::vector<RuntimeDevice> cuda_roots();
std::vector<RuntimeDevice> hip_roots();

/// Fills in the model, memory and UUID from NVML.
void read_nvml_info(const Node& node, DeviceId device, DeviceInfo& info);
/// Direct links only. Through a switch every pair is alike, which gives a plan nothing to prefer.
std::vector<Link> read_nvlinks(const Node& node);

}  // namespace tilebind
