#pragma once

#include <vector>

#include "plan/layout.hpp"

namespace tilebind {

bool is_mask(std::string_view name);

/// By rank: the masks that show its devices as `--see` asks, and their names and indices. With `only`, for that rank
/// alone, whose environment this is.
std::vector<Variables> device_variables(const Node& node, const Environment& environment, const View& inherited,
                                        const Request& request, const Layout& layout, std::optional<int> only,
                                        Notes& notes);

}  // namespace tilebind
