#pragma once

#include "plan/layout.hpp"

namespace tilebind {

/// Whom a plan is made for: by default, all ranks.
struct Focus {
    std::optional<int> slot = {};  ///< The one whose environment is known. The others get no masks.
    std::optional<int> real_rank =
        {};  ///< Its real rank, if nothing is known of the others; the plan then holds it alone.
};

/// Turns numbered slots into shares: adds memory, variables and NICs.
Plan plan_of(const Node& node, const Environment& environment, const View& inherited, const Request& request,
             Layout layout, Focus focus = {});

}  // namespace tilebind
