#include "probe/kernel.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>
#include <system_error>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr std::size_t affinity_words = limits::cpus / (sizeof(unsigned long) * CHAR_BIT);

}  // namespace

std::optional<CpuSet> affinity_of(pid_t thread) {
    std::vector<unsigned long> words(affinity_words);
    if (sched_getaffinity(thread, words.size() * sizeof(words[0]), reinterpret_cast<cpu_set_t*>(words.data())) != 0)
        return std::nullopt;
    while (!words.empty() && words.back() == 0) words.pop_back();
    return CpuSet::from_words(words);
}

bool set_affinity(pid_t thread, const CpuSet& cpus) {
    const auto words = cpus.words();
    return sched_setaffinity(thread, words.size() * sizeof(words[0]),
                             reinterpret_cast<const cpu_set_t*>(words.data())) == 0;
}

// The kernel cuts a request for every CPU down to the cpuset. That holds for both cgroup versions and in containers
// that mount neither. A thread of its own asks, so that the caller is never unpinned.
CpuSet cgroup_cpus() {
    const auto pinned = affinity_of(0);
    if (!pinned) fail(ErrorKind::failed, "cannot read this process's CPUs: {}", system_message(errno));
    auto allowed = *pinned;
    if (allowed.size() >= sysconf(_SC_NPROCESSORS_ONLN)) return allowed;
    try {
        std::thread([&] {
            if (set_affinity(0, CpuSet::from_words(std::vector(affinity_words, ULONG_MAX))))
                allowed = affinity_of(0).value_or(allowed);
        }).join();
    } catch (const std::system_error&) {
        return *pinned;  // At its limit of threads a process keeps to what it has.
    }
    return allowed;
}

Bitmap cgroup_memory() {
    std::vector<unsigned long> words(affinity_words);
    // Containers often forbid the call, and the file is thirty times dearer.
    if (syscall(SYS_get_mempolicy, nullptr, words.data(), limits::cpus, nullptr, MPOL_F_MEMS_ALLOWED) != 0)
        return Bitmap::parse(field(read_value("/proc/self/status"), "Mems_allowed_list:"));
    while (!words.empty() && words.back() == 0) words.pop_back();
    return Bitmap::from_words(words);
}

std::optional<Process> process_of(pid_t pid) {
    constexpr std::size_t parent_field = 1;
    constexpr std::size_t start_field = 19;
    const auto text = read_value(fmt::format("/proc/{}/stat", pid));
    const auto open = text.find('(');
    const auto close = text.rfind(") ");
    if (open == std::string::npos || close == std::string::npos) return std::nullopt;
    const auto fields = split(std::string_view(text).substr(close + 2), ' ');
    if (fields.size() <= start_field) return std::nullopt;
    return Process{pid, whole_number(fields[parent_field]).value_or(0),
                   leading_number(fields[start_field], 10).value_or(0), text.substr(open + 1, close - open - 1),
                   fields[0] == "Z"};
}

long long ticks_since_boot() {
    constexpr long long nanoseconds = 1'000'000'000;
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    const long long per_second = sysconf(_SC_CLK_TCK);
    return now.tv_sec * per_second + now.tv_nsec * per_second / nanoseconds;
}

std::optional<Environment> environment_of(pid_t pid) {
    const auto block = read_file(fmt::format("/proc/{}/environ", pid));
    if (!block) return std::nullopt;
    std::vector<const char*> entries;
    for (const auto entry : split_nonempty(*block, '\0')) entries.push_back(entry.data());
    entries.push_back(nullptr);
    return Environment(entries.data());
}

std::string arguments_of(pid_t pid) { return read_file(fmt::format("/proc/{}/cmdline", pid)).value_or(""); }

}  // namespace tilebind
