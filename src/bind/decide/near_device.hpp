#pragma once

#include "decide/observation.hpp"

namespace tilebind {

/// For a process that has chosen its GPU itself: the granted cores local to that device, their memory, and thread
/// counts. `device` is any of its names.
Assignment decide_near(const Node& node, const Observation& observation, std::string_view device);
/// As `resolve`, but with no mark, since the process has been given no rank's share.
Binding resolve_near(const Assignment& assignment, const Environment& environment);

}  // namespace tilebind
