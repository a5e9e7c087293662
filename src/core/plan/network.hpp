#pragma once

#include <string>
#include <vector>

#include "tilebind/plan.hpp"

namespace tilebind {

/// Gives numbered shares their NICs, and the variables that point communication libraries at them.
void give_nics(const Node& node, const Environment& environment, const Request& request, bool whole_node,
               std::vector<Share>& shares, std::vector<std::string>& notes);

}  // namespace tilebind
