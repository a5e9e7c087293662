#pragma once

#include "place/layout.hpp"

// Compares a plan with the launch that it replaces, in which each rank runs on its pin.
namespace tilebind {

/// The CPUs that a rank would run on without tilebind, among those that it may use.
CpuSet pin_of(const Grant& grant);
/// The ranks that had a GPU, and cores near it, to themselves.
std::vector<int> settled_ranks(const Node& node, const std::vector<Grant>& grants, const Layout& layout);
/// Whether one of `settled` has fewer cores than it had.
bool loses_cores(const Node& node, const std::vector<Grant>& grants, const Layout& layout,
                 const std::vector<int>& settled);
/// Whether two ranks that were on different CPUs, or on different cores, now have one in common.
bool brings_together(const Node& node, const std::vector<Grant>& grants, const Layout& layout);

}  // namespace tilebind
