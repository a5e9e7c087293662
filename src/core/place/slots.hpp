#pragma once

#include "place/layout.hpp"

namespace tilebind {

/// What one rank of the group could be given: its devices one by one, or as `--gpus-per-rank` joins them.
std::vector<DeviceSet> choices_of(const Node& node, const Group& group, const Request& request);
/// Adds a slot, with its devices, for each rank of each group.
Layout with_slots(const Node& node, Layout layout);

}  // namespace tilebind
