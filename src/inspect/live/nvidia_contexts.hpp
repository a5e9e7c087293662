#pragma once

#include "probe/gpu_contexts.hpp"

namespace tilebind {

/// Those of all processes on the open cards, MPS's clients among them, by the ids that NVML gives.
std::vector<GpuContext> nvidia_contexts(const Node& node);

}  // namespace tilebind
