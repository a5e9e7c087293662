// Reads what this process can know by itself.
#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"
#include "decide/job.hpp"
#include "decide/marks.hpp"
#include "gather/assign.hpp"
#include "launchers/launchers.hpp"
#include "observe/ancestry.hpp"
#include "observe/ask.hpp"
#include "probe/cpu_quota.hpp"
#include "probe/kernel.hpp"

namespace tilebind {

Job observe_job(const Environment& environment, RankOverride given, Moment moment, const CpuSet& more_cpus) {
    auto launch = ancestry_of(getpid(), environment);
    if (launch.launcher != nullptr && launch.launcher->rank.ask != nullptr) {
        const auto run = [&](const std::vector<std::string>& words) {
            return launchers_answer(words, launch.variables);
        };
        launch.variables = launch.variables.with(launch.launcher->rank.ask(launch.variables, run));
    }
    launch.moment = moment;
    launch.cgroup = cgroup_cpus();
    launch.cpu_quota = cpu_quota();
    launch.pinned = affinity_of(0).value_or(launch.cgroup) | more_cpus;
    if (auto& starter = launch.starter; starter && launch.launcher != nullptr) {
        const pid_t pid = starter->process.pid;
        starter->cpus = affinity_of(pid);
        starter->environment = environment_of(pid);
        starter->arguments = lower(joined(split(arguments_of(pid), '\0'), "="));
        launch.origin_cpus = affinity_of(launch.origin.pid);
        starter->shares_cgroup = read_file("/proc/self/cgroup") == read_file(proc_path(pid, "cgroup"));
    }
    return job_of(std::move(launch), environment, given);
}

Job this_job(const Environment& environment, RankOverride given) {
    return observe_job(environment, given, Moment::in_process);
}

Node within_this_job(Node node, const Environment& environment) {
    if (!node.is_this_machine) return node;
    const auto job = observe_job(environment, {0, 1}, Moment::after_start);
    node.keep_to(node.allowed_cpus & job.cpus);
    node.cpu_quota = job.launch->cpu_quota;
    return node;
}

Observation observe(const Environment& environment, Job job, SourcedRequest asked) {
    if (!job.launch) {
        Launch launch{.variables = environment,
                      .cgroup = job.cpus,
                      .cpu_quota = cpu_quota(),
                      .rank_is_typed = true,
                      .id = rank_id(job.rank)};
        if (is_bound_already(environment, launch.id)) job.cpus = affinity_of(0).value_or(job.cpus);
        launch.pinned = job.cpus;
        job.launch = std::make_shared<Launch>(std::move(launch));
    }
    // Inside a process the program is this one.
    std::vector<std::string> program;
    if (job.launch->moment != Moment::before_exec) program.emplace_back(program_invocation_name);
    return {.environment = environment,
            .job = std::move(job),
            .asked = std::move(asked),
            .program = std::move(program),
            .host = host_name(),
            .online_cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))};
}

}  // namespace tilebind
