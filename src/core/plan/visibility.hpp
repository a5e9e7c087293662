#pragma once

#include "place/placement.hpp"
#include "plan/recipient.hpp"

namespace tilebind {

/// By rank: the masks that show its devices as `--see` asks, and their names and indices.
std::vector<Variables> device_variables(const JobPlacement& placement, const Environment& environment,
                                        const View& inherited, const Recipient& recipient, Notes& notes);

}  // namespace tilebind
