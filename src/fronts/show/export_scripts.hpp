#pragma once

#include <string>

#include "tilebind/plan.hpp"

// The exports that are shell code.
namespace tilebind {

std::string open_mpi_flags(const Node& node, const Plan& plan);
/// The commands that go in front of the program to apply a share's CPUs and memory.
std::string binder(const Share& share, bool with_cpus);

}  // namespace tilebind
