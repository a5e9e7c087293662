#pragma once

#include <vector>

#include "plan/devices.hpp"

namespace tilebind {

/// By bundle: the masks that show it as `--see` asks, and its name and index. Empty for a bundle that no rank has.
std::vector<Variables> device_variables(const Node& node, const Environment& environment, const View& inherited,
                                        const Request& request, const std::vector<Bundle>& bundles,
                                        const std::vector<int>& assigned, std::vector<std::string>& notes);

}  // namespace tilebind
