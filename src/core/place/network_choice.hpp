#pragma once

#include <vector>

#include "tilebind/plan.hpp"

namespace tilebind {

/// Indices into `Node::nics`.
using Ports = std::vector<int>;

/// By share: its nearest of `candidates`. Each gets one, with even loads, and then those that no other share needs.
/// A job without the `whole_node` keeps to the ports that its devices would have if
/// every device of the node had a rank. That keeps jobs apart which know nothing of each other.
/// Unless the user `listed` the candidates, a share without a GPU keeps to the ports that GPUs use.
std::vector<Ports> nearest_ports(const Node& node, const Ports& candidates, const std::vector<Share>& shares,
                                 bool whole_node, bool listed);

}  // namespace tilebind
