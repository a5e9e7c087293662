#include "running/crowding.hpp"

#include <chrono>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

/// Threads that may run on the same CPUs.
struct ThreadGroup {
    std::size_t worker;
    CpuSet cpus;
    std::vector<pid_t> threads;

    [[nodiscard]] int busy() const { return static_cast<int>(std::ranges::count_if(threads, is_running)); }
};

std::vector<ThreadGroup> thread_groups(std::size_t index, const Worker& worker) {
    std::vector<ThreadGroup> groups;
    for (const pid_t pid : worker.pids())
        for (const int thread : numbered_entries(proc_path(pid, "task"), "")) {
            const auto cpus = affinity_of(thread);
            if (!cpus) continue;
            auto group = std::ranges::find(groups, *cpus, &ThreadGroup::cpus);
            if (group == groups.end()) group = groups.insert(group, {index, *cpus, {}});
            group->threads.push_back(thread);
        }
    return groups;
}

/// The variable by which an OpenMP library has pinned the main thread to one core; empty if none has.
std::string pinning_variable(const Node& node, const Worker& worker) {
    if (!worker.environment || lower(worker.environment->get("OMP_PROC_BIND").value_or("")) == "false") return "";
    for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
        if (!worker.environment->has(name)) continue;
        const auto own = affinity_of(worker.process.pid).value_or(CpuSet{});
        const auto on_core = [&](const Core& core) { return core.cpus.contains(own); };
        if (own.empty() || std::ranges::none_of(node.cores, on_core) || affinity_of(worker.process.parent) == own)
            break;
        const auto maps = read_file(proc_path(worker.process.pid, "maps")).value_or("");
        for (const char* library : {"/libgomp", "/libomp", "/libiomp"})
            if (has_text(maps, library)) return name;
        break;
    }
    return "";
}

}  // namespace

std::vector<Crowd> find_crowds(const std::vector<Worker>& workers) {
    std::vector<std::pair<ThreadGroup, int>> crowded;
    for (std::size_t i = 0; i < workers.size(); ++i) {
        if (workers[i].process.threads < 2 && workers[i].children.empty()) continue;
        for (auto& group : thread_groups(i, workers[i]))
            if (const int busy = count_of(group.threads) > group.cpus.size() ? group.busy() : 0;
                busy > group.cpus.size())
                crowded.emplace_back(std::move(group), busy);
    }
    if (!crowded.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    std::vector<Crowd> crowds(workers.size());
    for (const auto& [group, before] : crowded)
        if (const int busy = std::min(before, group.busy());
            busy > std::max(group.cpus.size(), crowds[group.worker].threads))
            crowds[group.worker] = {group.cpus, busy};
    return crowds;
}

void blame_crowds(const Node& node, const std::vector<Crowd>& crowds, RunningLaunch& launch) {
    auto& findings = launch.verdict.findings;
    const auto find = [&] { return std::ranges::find(findings, "too_many_threads", &Finding::kind); };
    bool has_cause = false;
    for (std::size_t i = 0; i < crowds.size(); ++i) {
        const auto& worker = launch.workers[i];
        const auto& rank = launch.verdict.sample_placements[i];
        if (const auto& [cpus, threads] = crowds[i]; threads > 0 && cpus != rank.cpus) {
            if (find() == findings.end())
                findings.push_back(
                    {"too_many_threads",
                     fmt::format("rank {} has {} busy threads and child processes on {} ({}), of its CPUs {}",
                                 rank.rank, threads, counted(cpus.size(), "CPU"), cpus.list(), rank.cpus.list()),
                     "# Next time, start them from a thread that is not pinned."});
            for (const pid_t pid : find()->fix.ends_with("not pinned.") ? worker.pids() : std::vector<pid_t>{})
                find()->fix.insert(0, fmt::format("taskset -apc {} {}; ", rank.cpus.list(), pid));
            find()->ranks.push_back(rank.rank);
            find()->cpus |= cpus;
            sort_unique(find()->ranks);
        } else if (threads > 0 && !worker.children.empty() && find() != findings.end() &&
                   find()->ranks[0] == rank.rank) {
            find()->message += ", with those of its child processes";
            find()->fix = "give it more CPUs, or have it start fewer workers and threads";
        }
        const bool is_blamed = find() != findings.end() && holds(find()->ranks, rank.rank);
        const auto variable = !has_cause && (is_blamed || worker.process.name.starts_with("python"))
                                  ? pinning_variable(node, worker)
                                  : "";
        if (variable.empty()) continue;
        has_cause = true;
        const auto cause = fmt::format(
            "{} has an OpenMP library pin the main thread of rank {} as it loads, and all that this thread starts "
            "later stays on that core",
            variable, rank.rank);
        const auto* fix = "unset OMP_PROC_BIND and OMP_PLACES, and any list of CPUs for OpenMP";
        if (is_blamed) {
            find()->message += ": " + cause;
            find()->fix = fix;
            find()->variable = variable;
        } else {
            launch.verdict.notes.push_back(fmt::format("{}; {}", cause, fix));
        }
    }
}

}  // namespace tilebind
