#pragma once

#include "decide/situation.hpp"
#include "place/placement.hpp"
#include "plan/recipient.hpp"

namespace tilebind {

/// The daemon that `--mps` must start, if ranks share an NVIDIA GPU that this one sees, and none is running. Throws if
/// it cannot serve them.
std::optional<MpsService> needed_mps(const Situation& situation, const JobPlacement& placement,
                                     const Recipient& recipient);

MpsClient client_of(const Node& node, const MpsService& service);

}  // namespace tilebind
