#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "apply/binding.hpp"
#include "probe/processes.hpp"

// Where another process is bound, and how busy it is. It may end while it is read.
namespace tilebind {

/// From the start of /proc/PID/numa_maps.
std::optional<MemoryBinding> parse_memory_policy(std::string_view text);
/// The cgroup that decides which devices a process may open, from /proc/PID/cgroup.
std::string parse_device_cgroup(std::string_view text);

bool is_own_process(pid_t pid);
/// Its policy, or else the NUMA nodes of a cpuset that leaves out some of `all`.
std::optional<MemoryBinding> memory_of_process(pid_t pid, const Bitmap& all);
std::string device_cgroup_of_process(pid_t pid);
/// Those of all its threads together; none if it has ended.
CpuSet cpus_of_process(pid_t pid, int threads);
/// Whether the thread runs or waits for a CPU at this moment.
bool is_running(pid_t thread);

}  // namespace tilebind
