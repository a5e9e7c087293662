#pragma once

#include "decide/observation.hpp"

// One keeper process for each launch and node starts NVIDIA's MPS daemon, and stops it when the last rank has ended.
namespace tilebind {

/// Makes this process one of those ranks, and starts the keeper if there is none. Returns the daemon's pipe folder once
/// the daemon answers, and throws if it does not.
std::string join_mps(const Observation& observation, const MpsService& service);

}  // namespace tilebind
