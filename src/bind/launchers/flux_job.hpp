#pragma once

#include "launchers/launchers.hpp"

namespace tilebind {

/// Asks Flux what a task's variables leave out. What it does not answer is missing.
Variables ask_flux(const Environment& environment, const CommandRunner& run);

}  // namespace tilebind
