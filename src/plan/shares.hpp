#pragma once

#include "plan/layout.hpp"

namespace tilebind {

/// Turns numbered seats into shares: adds memory, variables and NICs.
Plan plan_of(const Node& node, const Environment& environment, const View& inherited, const Request& request,
             Layout layout);

}  // namespace tilebind
