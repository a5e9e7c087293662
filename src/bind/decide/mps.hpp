#pragma once

#include "decide/rank_state.hpp"

namespace tilebind {

/// The daemon that `--mps` must start, if ranks share an NVIDIA GPU and none is running. Throws if it cannot serve
/// them.
std::optional<MpsService> needed_mps(const RankState& state, const Planned& planned);
/// Rewrites a share's mask for a client of that daemon, or of the one that is running.
void mask_for_mps(const RankState& state, const std::optional<MpsService>& service, const Request& request,
                  Share& share);

}  // namespace tilebind
