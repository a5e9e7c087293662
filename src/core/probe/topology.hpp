#pragma once

#include <hwloc.h>

#include <string>
#include <vector>

#include "tilebind/node.hpp"

namespace tilebind {

/// What hwloc knows of this machine: every CPU, allowed or not, and PCI devices without any driver's help.
Node read_machine_topology();

/// Adds the GPUs, their links and the NICs of a loaded topology.
void read_io_devices(hwloc_topology_t topology, Node& node);
/// Adds a `Nic` for each port of a PCI function; none if it is no wired network card.
void add_ports(hwloc_topology_t topology, Node& node, hwloc_obj_t pci);

std::vector<hwloc_obj_t> objects_of(hwloc_topology_t topology, hwloc_obj_type_t type);
/// An info attribute; empty if absent.
std::string info_of(hwloc_obj_t object, const std::string& name);

}  // namespace tilebind
