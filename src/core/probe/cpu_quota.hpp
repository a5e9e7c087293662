#pragma once

#include <optional>

namespace tilebind {

/// The whole CPUs' worth of time that this process's cgroup and its ancestors allow, at least 1. Empty without a limit.
std::optional<int> cpu_quota();

}  // namespace tilebind
