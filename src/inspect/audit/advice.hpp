#pragma once

#include "decide/observation.hpp"
#include "launchers/schedulers.hpp"

namespace tilebind {

/// Leaves this task's placement for the others of its node, and waits for none. The last to come gets one line on the
/// worst fault of them all, if there is one.
std::optional<std::string> advice_for(Node node, const Observation& observation, const Scheduler& scheduler);

}  // namespace tilebind
