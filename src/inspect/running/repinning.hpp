#pragma once

#include "running/launches.hpp"

namespace tilebind {

/// Where other CPUs alone would mend a finding, makes its fix the `taskset` line that moves the running ranks there.
/// Ranks that are `confined` to another cgroup keep to the CPUs that they have between them.
void fix_by_taskset(RunningLaunch& launch, bool confined);

}  // namespace tilebind
