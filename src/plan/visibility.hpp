#pragma once

#include <vector>

#include "plan/layout.hpp"

namespace tilebind {

/// By bundle: the masks that show it as `--see` asks, and its name and index. Empty for a bundle that no rank has.
std::vector<Variables> device_variables(const Node& node, const Environment& environment, const View& inherited,
                                        const Request& request, const Layout& layout, Notes& notes);

}  // namespace tilebind
