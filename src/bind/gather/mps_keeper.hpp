#pragma once

#include "decide/observation.hpp"

// The ranks of a launch that see the same GPUs have one daemon of NVIDIA's MPS. A keeper process starts it, and stops
// it when the last of them has ended.
namespace tilebind {

/// Makes this process one of those ranks, and starts the keeper if there is none. Returns the daemon's pipe folder once
/// the daemon answers, and throws if it does not.
std::string join_mps(const Observation& observation, const MpsService& service);

/// Stops this user's daemons whose keepers were killed, unless they are in use.
void sweep_abandoned_mps(const Environment& environment);

}  // namespace tilebind
