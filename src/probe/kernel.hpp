#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "tilebind/bitmap.hpp"
#include "tilebind/environment.hpp"

// hwloc's binding calls need a loaded topology, which costs more than a whole launch may. These ask the kernel.
namespace tilebind {

/// The CPUs of a process or thread; 0 is the calling thread.
std::optional<CpuSet> affinity_of(pid_t thread);
bool set_affinity(pid_t thread, const CpuSet& cpus);
/// The CPUs that this process's cgroup allows, whatever it is pinned to.
CpuSet cgroup_cpus();
/// The NUMA nodes that it allows; empty on a kernel without NUMA.
Bitmap cgroup_memory();

struct Process {
    pid_t pid = 0;
    pid_t parent = 0;
    long long started = 0;   ///< In clock ticks since boot. With the pid it names the process for good.
    std::string name;        ///< At most 15 characters.
    bool has_ended = false;  ///< Its parent has yet to ask for its status.
};

std::optional<Process> process_of(pid_t pid);
long long ticks_since_boot();
/// As the process started with it; empty if it is another user's.
std::optional<Environment> environment_of(pid_t pid);
/// Divided by null characters.
std::string arguments_of(pid_t pid);

}  // namespace tilebind
