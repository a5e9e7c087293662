#include "observe/observe.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "decide/job.hpp"
#include "decide/marks.hpp"
#include "launchers/launchers.hpp"
#include "observe/ancestry.hpp"
#include "observe/ask.hpp"
#include "probe/cpu_quota.hpp"
#include "probe/kernel.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

Job described_job(const Environment& environment, RankOverride given, const CpuSet& cpus) {
    const auto rank = detect_rank(environment, given);
    Launch launch{.variables = environment,
                  .pinned = cpus,
                  .cgroup = cpus,
                  .cpu_quota = cpu_quota(),
                  .rank_is_typed = true,
                  .id = rank_id(rank)};
    if (is_bound_already(environment, launch.id)) launch.pinned = affinity_of(0).value_or(cpus);
    return {rank, launch.pinned, std::make_shared<Launch>(launch)};
}

Job job_for(const Call& call) try {
    if (call.job) return *call.job;
    if (call.described_cpus) return described_job(call.environment, call.given, *call.described_cpus);
    return observe_job(call.environment, call.given, call.moment, call.openmp_cpus);
} catch (const Error& error) {
    // Lightning's own launcher gives its workers LOCAL_RANK, and not their number on the node.
    if (call.moment != Moment::in_process || call.given.local || !call.environment.has("LOCAL_RANK")) throw;
    fail(error.kind(), "{}. A worker that chooses its own GPU, as Lightning's do, binds with bind(device=...) instead",
         error.what());
}

}  // namespace

Job observe_job(const Environment& environment, RankOverride given, Moment moment, const CpuSet& more_cpus) {
    auto launch = ancestry_of(getpid(), environment);
    if (launch.launcher != nullptr && launch.launcher->rank.ask != nullptr) {
        const auto run = [&](const std::vector<std::string>& words) {
            return answer_of(words, launch.variables, std::chrono::seconds(30));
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

Observation observe(const Node& node, const Call& call) {
    return {.call = call,
            .job = job_for(call),
            .mps = cuda_cards(node).empty() ? std::nullopt : find_mps_daemon(call.environment),
            .host = host_name(),
            .online_cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))};
}

}  // namespace tilebind
