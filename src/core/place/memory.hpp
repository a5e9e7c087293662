#pragma once

#include "tilebind/plan.hpp"

namespace tilebind {

/// The allowed NUMA nodes nearest to `cpus` of the kind that the policy wants.
Bitmap nearest_memory(const Node& node, const CpuSet& cpus, MemoryPolicy policy);
/// The CPUs local to `memory` if it is one NUMA node; else none.
CpuSet sole_locality(const Node& node, const Bitmap& memory);

}  // namespace tilebind
