#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <map>

#include "apply/binding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "gather/standing_back.hpp"
#include "probe/kernel.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr std::size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
constexpr int preferred_many = 5;  // MPOL_PREFERRED_MANY, which headers before Linux 5.15 lack.

/// Threads may start while it works, with the CPUs of one that is not bound yet, so it looks until it finds no more.
/// Returns the cause of a failure, after which every thread is back where it was.
std::string bind_cpus(const CpuSet& cpus, Reach reach) {
    constexpr int most_scans = 100;
    std::map<int, CpuSet> before;
    std::string failure;
    const auto move = [&](int thread) {
        const auto had = affinity_of(thread);
        if (!had || before.contains(thread)) return false;
        before.emplace(thread, *had);
        // A thread that has ended meanwhile is no failure.
        if (!set_affinity(thread, cpus) && errno != ESRCH)
            failure = fmt::format("thread {}: {}", thread, system_message(errno));
        return had != cpus;
    };
    move(gettid());
    if (affinity_of(0) != cpus)
        failure = fmt::format("this process may use only {}; add --keep-cpus", cgroup_cpus().list());
    for (int scan = 0; reach == Reach::all_threads && scan < most_scans && failure.empty(); ++scan) {
        const auto threads = numbered_entries("/proc/self/task", "");
        if (std::ranges::count_if(threads, move) == 0) break;
    }
    if (!failure.empty())
        for (const auto& [thread, had] : before) set_affinity(thread, had);
    return failure;
}

struct KernelPolicy {
    int mode = MPOL_DEFAULT;
    Bitmap nodes;
};

KernelPolicy memory_policy() {
    int mode = MPOL_DEFAULT;
    std::vector<unsigned long> words(limits::cpus / word_bits);
    if (syscall(SYS_get_mempolicy, &mode, words.data(), limits::cpus, nullptr, 0) != 0) return {};
    return {mode, Bitmap::from_words(words)};
}

bool set_memory_policy(int mode, const Bitmap& nodes) {
    const auto words = nodes.words();
    return syscall(SYS_set_mempolicy, mode, words.data(), words.size() * word_bits + 1) == 0;
}

int kernel_mode(MemoryPolicy policy, const Bitmap& nodes) {
    if (policy == MemoryPolicy::interleave) return MPOL_INTERLEAVE;
    if (!spills_over(policy)) return MPOL_BIND;
    return nodes.size() > 1 ? preferred_many : MPOL_PREFERRED;
}

/// Returns the cause of a failure.
std::string bind_memory(MemoryPolicy policy, const Bitmap& nodes) {
    if (policy == MemoryPolicy::none) return set_memory_policy(MPOL_DEFAULT, {}) ? "" : system_message(errno);
    if (!set_memory_policy(kernel_mode(policy, nodes), nodes))
        return errno == EPERM ? "the kernel forbids it, as it does in a container without the capability SYS_NICE "
                                "(docker run --cap-add SYS_NICE)"
                              : system_message(errno);
    const auto got = memory_policy().nodes;
    return got == nodes ? "" : "the kernel gave " + got.list();
}

}  // namespace

MemoryBinding memory_binding() {
    auto [mode, nodes] = memory_policy();
    constexpr std::array modes{"default", "prefer", "bind", "interleave", "local", "prefer", "interleave"};
    const auto index = static_cast<std::size_t>(mode & ~MPOL_MODE_FLAGS);
    return {index < modes.size() ? modes[index] : "other", std::move(nodes)};
}

void apply_binding(const Assignment& assignment) { apply_binding(assignment, resolve(assignment), Reach::all_threads); }

std::vector<std::string> apply_binding(const Assignment& assignment, const Binding& binding, Reach reach) {
    if (const auto mismatch = other_machine_error(assignment)) throw Error(*mismatch);
    // Memory goes first, since one thread's policy is easier to take back than the CPUs of all.
    const bool sets_policy = binding.memory_policy != MemoryPolicy::first_touch;
    const auto before = sets_policy ? memory_policy() : KernelPolicy{};
    const auto give_up = [&](const std::string& message) {
        if (sets_policy) set_memory_policy(before.mode, before.nodes);
        fail(ErrorKind::failed, "{}", message);
    };
    std::vector<std::string> notes;
    if (const auto cause = sets_policy ? bind_memory(binding.memory_policy, binding.memory) : ""; !cause.empty()) {
        const auto message = fmt::format("cannot apply --mem {} to NUMA nodes {}: {}", name_of(binding.memory_policy),
                                         binding.memory.list(), cause);
        if (!assignment.memory_is_default) give_up(message + "; use --mem none");
        set_memory_policy(before.mode, before.nodes);
        if (assignment.rank.local == 0) notes.push_back(message + "; that default is dropped");
    }
    if (const auto cause = binding.cpus ? bind_cpus(*binding.cpus, reach) : ""; !cause.empty()) {
        const auto message = fmt::format("cannot bind to CPUs {}: {}", binding.cpus.value_or(CpuSet{}).list(), cause);
        if (!assignment.cpus_are_default) give_up(message);
        notes.push_back(fmt::format("rank {} keeps its CPUs, since it {}", assignment.rank.local, message));
    }
    // The part is held for good, so its descriptor is never closed.
    static auto* const held = new std::vector<std::shared_ptr<Descriptor>>;
    if (assignment.part_lock) held->push_back(assignment.part_lock);
    return notes;
}

}  // namespace tilebind
