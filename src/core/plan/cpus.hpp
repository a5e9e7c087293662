#pragma once

#include "plan/layout.hpp"

namespace tilebind {

inline constexpr const char* far_cores_note =
    "too few of this job's cores are local to its devices, so the nearest others are used";

/// Gives each slot its CPUs, and its oneCCL workers theirs.
Layout with_cpus(const Node& node, Layout layout);
/// The number of oneCCL workers that each rank has.
int workers_per_rank(const Request& request);

}  // namespace tilebind
