#pragma once

#include "probe/kernel_files.hpp"

namespace tilebind {

/// Reads each port's state and fabric, whether this job can open it, and the rates that a plan chooses by.
void read_ports(Node& node, const KernelFiles& files);
/// Reads the rate of an Ethernet or Slingshot port, which asks its firmware.
void read_interface_rate(Nic& nic, const KernelFiles& files);

}  // namespace tilebind
