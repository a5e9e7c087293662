#pragma once

#include "gather/assign.hpp"

// --part any: tasks take parts of a node by POSIX byte-range locks, which survive exec and end with their process.
namespace tilebind {

/// Waits until a part is free, and records it in the observation. The ranks of one launch take one together, and hold
/// it until the last has ended.
std::shared_ptr<Descriptor> take_free_slot(const Node& node, Observation& observation, const GatherOptions& options);

}  // namespace tilebind
