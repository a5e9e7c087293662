#include "probe/processes.hpp"

#include <unistd.h>

#include <array>
#include <ctime>

#include "base/files.hpp"
#include "base/text.hpp"

namespace tilebind {

std::string proc_path(pid_t pid, std::string_view file) { return fmt::format("/proc/{}/{}", pid, file); }

std::optional<Process> parse_process(std::string_view line) {
    // The name may hold spaces and brackets.
    const auto open = line.find('(');
    const auto close = line.rfind(')');
    if (close == std::string_view::npos || open > close) return std::nullopt;
    const auto fields = split_nonempty(line.substr(close + 1), ' ');
    if (fields.size() < 20) return std::nullopt;
    const auto number = [&](int index) {
        return std::clamp(leading_number(fields[index], 10).value_or(0), 0LL, 1LL << 60);
    };
    constexpr long long kernel_thread = 0x200000;  // PF_KTHREAD
    constexpr long long fork_without_exec = 0x40;  // PF_FORKNOEXEC
    return Process{.pid = whole_number(trim(line.substr(0, open))).value_or(0),
                   .parent = whole_number(fields[1]).value_or(0),
                   .started = number(19),
                   .name = std::string(line.substr(open + 1, close - open - 1)),
                   .state = fields[0][0],
                   .is_kernel_thread = (number(6) & kernel_thread) != 0,
                   .is_bare_fork = (number(6) & fork_without_exec) != 0,
                   .cpu_ticks = number(11) + number(12),
                   .threads = whole_number(fields[17]).value_or(1)};
}

Environment parse_variables(const std::string& block) {
    std::vector<const char*> entries;
    for (const auto entry : split_nonempty(block, '\0')) entries.push_back(entry.data());
    entries.push_back(nullptr);
    return Environment(entries.data());
}

std::optional<Process> process_of(pid_t pid) { return parse_process(read_start(proc_path(pid, "stat"), 512)); }

std::optional<Process> living_process(pid_t pid) {
    const auto process = process_of(pid);
    return process && !process->has_ended() ? process : std::nullopt;
}

std::optional<Environment> environment_of(pid_t pid) {
    const auto block = read_file(proc_path(pid, "environ"));
    return block ? std::optional(parse_variables(*block)) : std::nullopt;
}

OpenFiles::OpenFiles(const std::string& process) : folder_(open((process + "fd").c_str(), O_PATH | O_CLOEXEC)) {}

std::string OpenFiles::path_of(int descriptor) const {
    std::array<char, 256> path{};
    const auto length = readlinkat(folder_.get(), std::to_string(descriptor).c_str(), path.data(), path.size());
    return {path.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

std::vector<std::string> descriptors_of(const std::string& process, std::string_view start) {
    const OpenFiles open_files(process);
    std::vector<std::string> found;
    for (const int descriptor : numbered_entries(process + "fd", ""))
        if (open_files.path_of(descriptor).starts_with(start))
            found.push_back(fmt::format("{}fd/{}", process, descriptor));
    return found;
}

std::string arguments_of(pid_t pid) { return read_file(proc_path(pid, "cmdline")).value_or(""); }

long long ticks_since_boot() {
    constexpr long long nanoseconds = 1'000'000'000;
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    const long long per_second = sysconf(_SC_CLK_TCK);
    return now.tv_sec * per_second + now.tv_nsec * per_second / nanoseconds;
}

}  // namespace tilebind
