#pragma once

#include <hwloc.h>

namespace tilebind {

/// As hwloc_topology_load, but not from the file that Flux writes for a job. That may hold only the job's part of the
/// node, while the numbers in the job's mask count all of the node's GPUs.
int load_whole_machine(hwloc_topology_t topology);

}  // namespace tilebind
