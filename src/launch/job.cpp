// Finds the CPUs of the whole job from inside one rank, which its launcher may already have pinned.
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launch/launchers.hpp"
#include "probe/kernel.hpp"
#include "tilebind/launch.hpp"

namespace tilebind {
namespace {

struct Ancestor {
    pid_t pid = 0;
    Environment environment;
};

pid_t parent_of(pid_t pid) {
    return whole_number(field(read_value(fmt::format("/proc/{}/status", pid)), "PPid:")).value_or(0);
}

/// The nearest ancestor that is not part of this rank, if it belongs to this user.
std::optional<Ancestor> launcher_process(const Environment& environment) {
    const auto present = launchers_in(environment);
    if (present.empty()) return std::nullopt;
    for (pid_t pid = getppid(); pid > 0;) {
        const auto block = read_file(fmt::format("/proc/{}/environ", pid));
        if (!block) break;
        std::vector<const char*> entries;
        for (const auto entry : split_nonempty(*block, '\0')) entries.push_back(entry.data());
        entries.push_back(nullptr);
        Ancestor ancestor{pid, Environment(entries.data())};
        const auto acted = [&](const Launcher* launcher) {
            return acted_between(*launcher, ancestor.environment, environment);
        };
        if (std::any_of(present.begin(), present.end(), acted)) return ancestor;
        pid = parent_of(pid);
    }
    return std::nullopt;
}

/// A wrapper or container runtime in between can lack the rank's variables and still carry its pin, so the launcher is
/// known by its name.
std::optional<CpuSet> launcher_cpus(const Launcher& launcher, pid_t from) {
    const auto names = split(launcher.processes, ' ');
    for (pid_t pid = from; pid > 0 && !names.empty(); pid = parent_of(pid)) {
        const auto name = read_value(fmt::format("/proc/{}/comm", pid));
        if (std::any_of(names.begin(), names.end(), [&](std::string_view start) { return name.starts_with(start); }))
            return affinity_of(pid);
    }
    return std::nullopt;
}

/// Slurm tells every task the masks of all, which matters where it confines a job by affinity alone.
std::optional<CpuSet> slurm_step_cpus(const Environment& environment) {
    const auto masks = environment.get("SLURM_CPU_BIND_LIST").value_or("");
    if (masks.empty() || !environment.get("SLURM_CPU_BIND_TYPE").value_or("").starts_with("mask_cpu"))
        return std::nullopt;
    CpuSet cpus;
    for (const auto mask : split_nonempty(masks, ','))
        cpus |= CpuSet::parse_mask(mask.substr(0, mask.find('*')), "SLURM_CPU_BIND_LIST");
    return cpus;
}

}  // namespace

Job this_job(const Environment& environment, RankOverride given) {
    const auto parent = launcher_process(environment);
    const auto outer = parent ? parent->environment : Environment{};
    Job job{detect_rank(environment, given, outer), cgroup_cpus()};
    const auto* launcher = innermost_launcher(environment, outer);
    std::optional<CpuSet> narrower;
    if (launcher == nullptr && job.rank.local_size == 1) narrower = affinity_of(0);
    if (launcher != nullptr && parent) narrower = launcher_cpus(*launcher, parent->pid);
    if (job.rank.launcher == "Slurm") narrower = slurm_step_cpus(environment);
    if (narrower && narrower->intersects(job.cpus)) job.cpus &= *narrower;
    return job;
}

Node within_this_job(Node node, const Environment& environment) {
    if (node.is_this_machine) node.allowed_cpus &= this_job(environment, {0, 1}).cpus;
    return node;
}

}  // namespace tilebind
