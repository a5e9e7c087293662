#pragma once

#include <vector>

#include "plan/cores.hpp"
#include "tilebind/plan.hpp"

namespace tilebind {

/// By rank: the index of a nearest NIC of the node's best fabric, spread evenly. Empty if the node has none.
/// Starts further along by `earlier_jobs`, so that small jobs on one node do not all take the first NIC.
std::vector<int> nearest_nics(const Node& node, const std::vector<CoreClaim>& claims, int ranks, int earlier_jobs);

/// Names each share's NIC, and adds the variables that point communication libraries at it.
void export_nics(const Node& node, const Environment& environment, const std::vector<int>& nics,
                 std::vector<Share>& shares);

}  // namespace tilebind
