#include "probe/kernel.hpp"

#include <sched.h>

#include <climits>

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
// that mount neither.
CpuSet cgroup_cpus() {
    const auto pinned = affinity_of(0);
    if (!pinned) fail(ErrorKind::failed, "cannot read this process's CPUs: {}", system_message(errno));
    if (!set_affinity(0, CpuSet::from_words(std::vector(affinity_words, ULONG_MAX)))) return *pinned;
    const auto allowed = affinity_of(0);
    set_affinity(0, *pinned);
    return allowed.value_or(*pinned);
}

Bitmap cgroup_memory() { return Bitmap::parse(field(read_value("/proc/self/status"), "Mems_allowed_list:")); }

}  // namespace tilebind
