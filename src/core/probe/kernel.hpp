#pragma once

#include <sys/types.h>

#include <optional>

#include "tilebind/bitmap.hpp"

// hwloc's binding calls need a loaded topology, which costs more than a whole launch may. These ask the kernel.
namespace tilebind {

/// The CPUs of a process or thread; 0 is the calling thread.
std::optional<CpuSet> affinity_of(pid_t thread);
bool set_affinity(pid_t thread, const CpuSet& cpus);
/// The CPUs that this process's cgroup allows, whatever it is pinned to.
CpuSet cgroup_cpus();
/// The NUMA nodes that it allows; empty on a kernel without NUMA.
Bitmap cgroup_memory();

}  // namespace tilebind
