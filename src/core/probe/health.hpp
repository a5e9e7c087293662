#pragma once

#include <string>

#include "tilebind/node.hpp"

namespace tilebind {

/// Adds what tells whether a node is sound, and no plan needs. `root` is prefixed to /sys.
void read_health(Node& node, const std::string& root);

}  // namespace tilebind
