#pragma once

#include <vector>

#include "tilebind/choice.hpp"

namespace tilebind {

/// The view's tiles or cards, each once. `bound` says whether slices and integrated GPUs count.
/// Throws where the hierarchy cannot give the scaling.
std::vector<Device> scaled_gpus(const LiveView& seen, Scaling scaling, const std::vector<DeviceId>& bound);

}  // namespace tilebind
