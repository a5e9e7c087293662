#pragma once

#include <string>
#include <vector>

#include "tilebind/plan.hpp"

namespace tilebind {

/// Those that all shares have with one value.
Variables common_variables(const std::vector<Share>& shares);
Variables own_variables(const Share& share, const Variables& common);
/// "A=1 B='x y'", as a shell reads it.
std::string shell_assignments(const Variables& variables);

}  // namespace tilebind
