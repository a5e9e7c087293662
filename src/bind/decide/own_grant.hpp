#pragma once

#include "decide/situation.hpp"
#include "place/layout.hpp"

namespace tilebind {

/// The devices and CPUs that this rank arrived with, within `--gpus`.
Grant own_grant(const Situation& situation, const Request& request, Notes& notes);

}  // namespace tilebind
