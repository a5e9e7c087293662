#pragma once

#include <string>
#include <vector>

#include "tilebind/finding.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

struct Health {
    /// Of the kinds missing_card, no_driver, missing_tile, missing_nic, nic_down, slow_nic, degraded_link,
    /// offline_cores and lost_memory.
    std::vector<Finding> findings;
    std::vector<std::string> notes;  ///< What may be meant, and is therefore no fault.
};

/// Judges a node, best one from `inspect_node`, by its parts' own limits and their fellows. Given a sound `reference`
/// of the same kind, also by what it lacks beside that; what the reference lacks too is then no fault.
Health check(const Node& node, const Node* reference = nullptr);

}  // namespace tilebind
#pragma GCC visibility pop
