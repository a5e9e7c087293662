#pragma once

#include "show/export.hpp"

namespace tilebind {

/// A POSIX shell script that binds each rank as `run` would on a whole node of this kind, or refuses.
Export wrapper_script(const Node& node, Environment environment, const Request& request);

}  // namespace tilebind
