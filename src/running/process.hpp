#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "launch/binding.hpp"
#include "tilebind/environment.hpp"

// What /proc and the kernel tell of another process. Any of it may end while it is read.
namespace tilebind {

/// One line of /proc/PID/stat.
struct ProcessStat {
    std::string name;
    char state = '?';
    pid_t parent = 0;
    bool is_kernel_thread = false;
    bool is_bare_fork = false;  ///< It still runs its parent's program.
    long long cpu_ticks = 0;
    int threads = 1;

    [[nodiscard]] bool has_ended() const { return state == 'X' || (state == 'Z' && threads < 2); }
};

std::optional<ProcessStat> parse_process_stat(std::string_view line);
/// From the start of /proc/PID/numa_maps.
std::optional<MemoryBinding> parse_memory_policy(std::string_view text);
/// From /proc/PID/environ.
Environment parse_variables(std::string_view block);
/// The cgroup that decides which devices a process may open, from /proc/PID/cgroup.
std::string parse_device_cgroup(std::string_view text);

/// Empty if it has ended.
std::optional<ProcessStat> stat_of_process(pid_t pid);
bool is_own_process(pid_t pid);
/// Those that it started with. Empty on failure, with errno set.
std::optional<Environment> variables_of_process(pid_t pid);
/// Its policy, or else the NUMA nodes of a cpuset that leaves out some of `all`.
std::optional<MemoryBinding> memory_of_process(pid_t pid, const Bitmap& all);
std::string device_cgroup_of_process(pid_t pid);
/// Those of all its threads together; none if it has ended.
CpuSet cpus_of_process(pid_t pid, int threads);
/// Its threads that run or wait for a CPU at this moment.
int busy_threads_of_process(pid_t pid);

}  // namespace tilebind
