#pragma once

#include "place/placement.hpp"
#include "plan/recipient.hpp"

namespace tilebind {

/// Turns a placement into shares, with their memory and NICs. Each variable is written once, by its owner: masks and
/// names by visibility.cpp, thread counts and places by threads.cpp, the network's by network_variables.cpp, and the
/// rest here.
Plan shares_of(const JobPlacement& placement, const Environment& environment, const View& inherited,
               const Recipient& recipient = {});

}  // namespace tilebind
