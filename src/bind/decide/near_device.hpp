#pragma once

#include "decide/situation.hpp"

namespace tilebind {

/// For a process that has chosen its GPU itself: the granted cores local to that device, their memory, and thread
/// counts. `device` is any of its names. It leaves no mark, since the process has been given no rank's share.
Assignment decide_near(const Situation& situation, std::string_view device);

}  // namespace tilebind
