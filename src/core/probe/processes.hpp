#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "tilebind/environment.hpp"

// What /proc tells of a process, which may end while it is read.
namespace tilebind {

struct Process {
    pid_t pid = 0;
    pid_t parent = 0;
    long long started = 0;  ///< In clock ticks since boot. With the pid it names the process for good.
    std::string name = {};  ///< At most 15 characters.
    char state = '?';
    bool is_kernel_thread = false;
    bool is_bare_fork = false;  ///< It still runs its parent's program.
    long long cpu_ticks = 0;
    int threads = 1;

    /// Its parent has yet to ask for its status.
    [[nodiscard]] bool has_ended() const { return state == 'X' || (state == 'Z' && threads < 2); }
};

/// A process's open files. Some launchers leave each rank a descriptor for every other, so paths are not walked anew.
class OpenFiles {
  public:
    /// `process` is its folder, and ends with a slash.
    explicit OpenFiles(const std::string& process);
    /// Its start; empty if it cannot be read.
    [[nodiscard]] std::string path_of(int descriptor) const;

  private:
    Descriptor folder_;
};

std::string proc_path(pid_t pid, std::string_view file);
/// From /proc/PID/stat.
std::optional<Process> parse_process(std::string_view line);
/// From /proc/PID/environ.
Environment parse_variables(const std::string& block);

std::optional<Process> process_of(pid_t pid);
/// Empty too if it has ended.
std::optional<Process> living_process(pid_t pid);
/// As the process started with it. Empty on failure, with errno set.
std::optional<Environment> environment_of(pid_t pid);
/// The entries of `process`/fd, as whole paths, that lead to a file whose name starts so. `process` ends with a slash.
std::vector<std::string> descriptors_of(const std::string& process, std::string_view start);
/// Divided by null characters.
std::string arguments_of(pid_t pid);
long long ticks_since_boot();

}  // namespace tilebind
