#pragma once

#include <hwloc.h>

#include <string>
#include <string_view>
#include <vector>

#include "tilebind/node.hpp"

// Where a PCI function stands in hwloc's tree.
namespace tilebind {

using Objects = std::vector<hwloc_obj_t>;

/// The OS devices directly below `parent` whose names start with `prefix`, in the order of their numbers.
Objects os_devices(hwloc_obj_t parent, std::string_view prefix = "");
std::string address_of(hwloc_obj_t device);
Bridges bridges_above(hwloc_obj_t device);
/// MB/s; 0 if unknown.
int bandwidth_of_link(hwloc_obj_t device);
bool has_local_cpus(hwloc_topology_t topology, hwloc_obj_t device);
/// The local CPUs or, below a NUMA node that has none, the nearest.
CpuSet locality_of(hwloc_topology_t topology, const Node& node, hwloc_obj_t device);

}  // namespace tilebind
