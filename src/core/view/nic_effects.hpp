#pragma once

#include "tilebind/explain.hpp"

namespace tilebind {

/// Adds what the variables of communication libraries do to a process that sees `gpus`, and their traps.
void explain_nics(const Node& node, const Environment& environment, const std::vector<DeviceId>& gpus,
                  Explanation& explanation);

}  // namespace tilebind
