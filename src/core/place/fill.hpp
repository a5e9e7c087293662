#pragma once

#include "place/layout.hpp"

// --fill: what an ordinary plan leaves idle goes to the nearest ranks, the least loaded first.
namespace tilebind {

Layout with_idle_devices(const Node& node, Layout layout);
/// `cores` holds each claiming rank's, by its number in `claims`. None is left with fewer than `fewest`.
void add_idle_cores(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims, int fewest,
                    std::vector<std::vector<int>>& cores);

}  // namespace tilebind
