#pragma once

#include "plan/defaults.hpp"

namespace tilebind {

/// A `Grant` as the C and Python interfaces take it: in lists, and with all that the job has for what is left out.
struct GrantLists {
    std::optional<std::string> devices;
    std::optional<std::string> cpus;
    std::optional<std::string> pinned;
};

/// Plans a node, within this process's job if the node is this machine. Grants take the place of the number of ranks.
Plan plan_node(const Node& node, const Environment& environment, const Options& asked,
               const std::optional<std::vector<GrantLists>>& grants = std::nullopt);

}  // namespace tilebind
