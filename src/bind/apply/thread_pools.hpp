#pragma once

#include <string>
#include <vector>

#include "tilebind/assignment.hpp"

// A thread pool reads its variables and the process's CPUs once, often before `main`. So a binding inside the process
// has to tell the pools that are loaded already.
namespace tilebind {

/// The CPUs of the places to which an OpenMP runtime pins threads. It has left the main thread only the first of them.
CpuSet openmp_pinned_cpus(const Environment& environment);

/// Whether GCC's runtime has fixed its places. Its threads can then be moved only by starting them, and a process that
/// has started them hangs if it forks and uses OpenMP in the child.
bool has_immovable_places(const Environment& environment);
/// The counts that a pool may have taken by itself. Any other is the program's choice.
std::vector<int> default_thread_counts(const Node& node, const Environment& environment, const CpuSet& cpus);

/// Call it once the binding is applied and its variables are set. Returns notes on what is out of reach.
std::vector<std::string> update_thread_pools(const Binding& binding, const std::vector<int>& default_counts);

}  // namespace tilebind
