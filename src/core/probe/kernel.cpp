#include "probe/kernel.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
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
    return Bitmap::from_words(words);
}

}  // namespace tilebind
