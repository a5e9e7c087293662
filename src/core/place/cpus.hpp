#pragma once

#include "place/layout.hpp"

namespace tilebind {

/// Gives each slot its CPUs, and its oneCCL workers theirs.
Layout with_cpus(const Node& node, Layout layout);

}  // namespace tilebind
