#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launch/binding.hpp"
#include "probe/kernel.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr std::size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
constexpr int preferred_many = 5;  // MPOL_PREFERRED_MANY, which headers before Linux 5.15 lack.

void bind_cpus(const CpuSet& cpus) {
    const auto before = affinity_of(0);
    const auto got = set_affinity(0, cpus) ? affinity_of(0) : std::nullopt;
    if (got != cpus) {
        if (before) set_affinity(0, *before);
        fail(ErrorKind::failed,
             "cannot bind to CPUs {}: this process may use {}. If --node describes another machine, add "
             "--dry-run or --keep-cpus",
             cpus.list(), cgroup_cpus().list());
    }
    // A thread that has ended meanwhile is no failure.
    for (const int thread : numbered_entries("/proc/self/task", ""))
        if (thread != gettid() && !set_affinity(thread, cpus) && errno != ESRCH)
            fail(ErrorKind::failed, "cannot bind thread {} to CPUs {}: {}", thread, cpus.list(), system_message(errno));
}

bool set_memory_policy(int mode, const Bitmap& nodes) {
    const auto words = nodes.words();
    return syscall(SYS_set_mempolicy, mode, words.data(), words.size() * word_bits + 1) == 0;
}

void bind_memory(const Share& share) {
    if (!share.binds_memory()) return;
    const bool prefer = share.memory_policy == MemoryPolicy::prefer_hbm;
    const int mode = !prefer ? MPOL_BIND : share.memory.size() > 1 ? preferred_many : MPOL_PREFERRED;
    if (!set_memory_policy(mode, share.memory))
        fail(ErrorKind::failed, "cannot apply --mem {} to NUMA nodes {}: {}; use --mem none",
             name_of(share.memory_policy), share.memory.list(), system_message(errno));
    if (const auto got = memory_binding(); got.nodes != share.memory)
        fail(ErrorKind::failed, "--mem {} wanted NUMA nodes {}, but the kernel gave {}; use --mem none",
             name_of(share.memory_policy), share.memory.list(), got.nodes.list());
}

}  // namespace

MemoryBinding memory_binding() {
    int mode = MPOL_DEFAULT;
    std::vector<unsigned long> words(limits::cpus / word_bits);
    if (syscall(SYS_get_mempolicy, &mode, words.data(), limits::cpus, nullptr, 0) != 0) return {"default", {}};
    constexpr std::array modes{"default", "prefer", "bind", "interleave", "local", "prefer", "interleave"};
    const auto index = static_cast<std::size_t>(mode & ~MPOL_MODE_FLAGS);
    return {index < modes.size() ? modes[index] : "other", Bitmap::from_words(words)};
}

void apply_binding(const Assignment& assignment) {
    if (!assignment.share.keep_cpus) bind_cpus(assignment.share.cpus);
    bind_memory(assignment.share);
}

}  // namespace tilebind
