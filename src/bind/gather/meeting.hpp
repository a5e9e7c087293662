#pragma once

#include "decide/observation.hpp"

// How the ranks of one node tell each other one line each, through files, with no daemon and a bounded wait.
namespace tilebind {

/// All ranks that come get the same result, latecomers too. A rank's first call meets the first calls of the others,
/// and so on. A dry run never decides that the others have stayed away.
Gathered meet(const Observation& observation, std::string_view entry);

}  // namespace tilebind
