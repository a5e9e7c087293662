#pragma once

#include "tilebind/audit.hpp"

namespace tilebind {

/// The NICs that the variables of communication libraries, or else tilebind's own, point a rank at, with commas.
std::string named_nics(const Node& node, const Environment& environment, std::optional<int> local_rank);

/// Narrows a rank to the devices that its program asks for by these numbers, whatever it was assigned.
void apply_numbers(const Node& node, const Environment& environment, const std::vector<int>& numbers,
                   Placement& placement);
/// The same for the device that its program is said to pick among those shown.
void apply_choice(const Node& node, const Environment& environment, GpuChoice choice, int local_rank, int ranks,
                  Placement& placement);

}  // namespace tilebind
