#pragma once

#include "tilebind/environment.hpp"
#include "tilebind/node.hpp"

namespace tilebind {

/// `read_machine_topology`, shared between this user's processes through a file. Any trouble with the file only
/// costs the time of asking hwloc again.
Node cached_machine_topology(const Environment& environment);

}  // namespace tilebind
