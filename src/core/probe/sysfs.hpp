#pragma once

#include <string>

#include "tilebind/node.hpp"

namespace tilebind {

/// Adds what only the kernel drivers know and what can change at any time: tiles, partitions, UUIDs, which devices
/// this job may open, and which NICs are up. `root` is prefixed to /sys, /proc and /dev.
void read_kernel_drivers(Node& node, const std::string& root);

}  // namespace tilebind
