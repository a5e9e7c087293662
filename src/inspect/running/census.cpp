// Finds the ranks among a machine's processes.
#include "running/census.hpp"

#include <unistd.h>

#include <cerrno>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "observe/ancestry.hpp"
#include "probe/shown_variables.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

class ProcessTable {
  public:
    explicit ProcessTable(bool own_only) {
        for (const int pid : numbered_entries("/proc", ""))
            if (!own_only || is_own_process(pid))
                if (auto process = living_process(pid); process && !process->is_kernel_thread)
                    processes_.emplace(pid, std::move(*process));
    }

    [[nodiscard]] const std::map<pid_t, Process>& all() const { return processes_; }

    /// The nearest first. Numbers are reused, so a chain that was read over time could be a ring.
    [[nodiscard]] std::vector<pid_t> ancestors(pid_t pid) const {
        std::vector<pid_t> chain;
        for (auto at = processes_.find(pid); at != processes_.end() && !holds(chain, at->second.parent);
             at = processes_.find(at->second.parent))
            chain.push_back(at->second.parent);
        return chain;
    }

  private:
    std::map<pid_t, Process> processes_;
};

Worker worker_of(const Process& process, std::vector<pid_t>& unreadable) {
    const pid_t pid = process.pid;
    Worker worker{process, environment_of(pid), {}, 0, ""};
    // Even root may be unable to read the first process, which is no rank.
    if (!worker.environment && (errno == EACCES || errno == EPERM) && pid > 1 && living_process(pid))
        unreadable.push_back(pid);
    if (const auto running = worker.environment ? running_rank(pid, *worker.environment) : std::nullopt) {
        if (auto newer = variables_in_force(pid)) worker.environment = std::move(newer);
        worker.rank = running->rank;
        worker.launcher = running->launcher;
        // In a pid namespace a launch may have no name.
        worker.launch = running->launch.empty() ? running->rank.launcher : running->launch;
    }
    return worker;
}

bool is_bound_alone(const Worker& worker) {
    return !worker.rank && worker.environment && worker.environment->has(variable::assigned_devices);
}

/// Whether the first process was given the second's command line to start, as `perf record ./app` is.
bool only_starts(const Process& process, const Process& child) {
    if (child.parent != process.pid || child.is_bare_fork) return false;
    const auto arguments = arguments_of(child.pid);
    return !arguments.empty() && arguments_of(process.pid).ends_with('\0' + arguments);
}

/// The processes of one rank all inherit its variables. Wrappers come first, and helpers may follow the program.
const Worker& doing_the_work(const std::vector<const Worker*>& family, const ProcessTable& table) {
    if (family.size() == 1) return *family[0];
    const auto depth = [&](const Worker* one) { return table.ancestors(one->process.pid).size(); };
    const auto* eldest = std::ranges::min(family, {}, depth);
    const auto eldest_cpus = cpus_of_process(eldest->process.pid, eldest->process.threads);
    const auto merit = [&](const Worker* one) {
        const auto& name = one->process.name;
        const bool wraps =
            is_among(name, {"sh", "bash", "dash", "zsh", "csh", "tcsh", "ksh", "time", "timeout", "tee"}) ||
            name.ends_with(".sh") ||
            std::ranges::any_of(family, [&](const Worker* other) { return only_starts(one->process, other->process); });
        const auto differs = [&](const char* key) {
            return one->environment->get(key) != eldest->environment->get(key);
        };
        const bool bound_anew =
            differs(variable::assigned_devices) ||
            std::any_of(variable::read_by_runtimes.begin(), variable::read_by_runtimes.end(), differs) ||
            cpus_of_process(one->process.pid, one->process.threads) != eldest_cpus;
        return std::tuple(one->uses_gpu, !wraps, !one->process.is_bare_fork, bound_anew, one->process.cpu_ticks,
                          -static_cast<int>(depth(one)));
    };
    return *std::ranges::max(family, {}, merit);
}

/// One process for each rank, without this command's own and those ranks that only start further launches.
std::vector<Worker> ranks_among(const std::vector<Worker>& candidates, const ProcessTable& table) {
    using Key = std::pair<std::string, int>;
    std::map<pid_t, Key> key_of;
    for (const auto& one : candidates)
        if (one.rank || is_bound_alone(one) || one.uses_gpu)
            key_of[one.process.pid] = {one.launch, one.rank ? one.rank->local : one.process.pid};
    std::map<Key, std::vector<const Worker*>> families;
    std::set<Key> launching;
    for (const auto& one : candidates) {
        if (!key_of.contains(one.process.pid)) continue;
        auto key = key_of[one.process.pid];
        for (const auto above : table.ancestors(one.process.pid)) {
            const auto found = key_of.find(above);
            if (found == key_of.end()) continue;
            if (found->second.first != key.first) launching.insert(found->second);
            // Without a launcher, a family is known by its eldest.
            if (!one.rank && is_bound_alone(one) && found->second.first.empty()) key = found->second;
        }
        families[key].push_back(&one);
        if (one.process.pid == getpid()) launching.insert(key);
    }
    std::vector<Worker> workers;
    for (const auto& [key, family] : families)
        if (!launching.contains(key)) workers.push_back(doing_the_work(family, table));
    return workers;
}

std::vector<Worker> named_workers(pid_t pid, const ProcessTable& table, std::vector<pid_t>& unreadable) {
    auto own = worker_of(table.all().at(pid), unreadable);
    std::vector<Worker> below;
    for (const auto& [other, process] : table.all())
        if (holds(table.ancestors(other), pid)) below.push_back(worker_of(process, unreadable));
    auto ranks = ranks_among(below, table);
    std::erase_if(ranks,
                  [&](const Worker& one) { return one.launch == own.launch && (own.rank || is_bound_alone(own)); });
    if (!ranks.empty()) return ranks;
    for (const auto& one : below)
        if (only_starts(own.process, one.process)) return named_workers(one.process.pid, table, unreadable);
    return {std::move(own)};
}

void add_children(const ProcessTable& table, std::vector<Worker>& workers) {
    std::map<pid_t, Worker*> by_pid;
    for (auto& worker : workers) by_pid[worker.process.pid] = &worker;
    for (const auto& [pid, process] : table.all()) {
        if (by_pid.contains(pid) || pid == getpid()) continue;
        const auto above = table.ancestors(pid);
        const auto nearest = std::ranges::find_if(above, [&](pid_t one) { return by_pid.contains(one); });
        if (nearest != above.end()) by_pid[*nearest]->children.push_back(pid);
    }
}

}  // namespace

std::vector<pid_t> Worker::pids() const {
    std::vector all{process.pid};
    append(all, children);
    return all;
}

Census take_census(const std::vector<pid_t>& named, const std::vector<pid_t>& gpu_users) {
    const ProcessTable table(named.empty());
    Census census;
    auto& workers = census.workers;
    std::vector<pid_t> unreadable;
    if (named.empty()) {
        std::vector<Worker> all;
        for (const auto& [pid, process] : table.all())
            // MPS's server holds contexts for its clients.
            all.emplace_back(worker_of(process, unreadable)).uses_gpu =
                holds(gpu_users, pid) && !process.name.starts_with("nvidia-cuda-mps");
        workers = ranks_among(all, table);
    }
    for (const auto pid : named) {
        if (!table.all().contains(pid)) {
            census.notes.push_back(fmt::format("process {} does not run on this node", pid));
            continue;
        }
        if (table.all().at(pid).name == "srun")
            census.notes.push_back(
                fmt::format("process {} is srun, whose tasks are not its children; leave the id out to see them", pid));
        append(workers, named_workers(pid, table, unreadable));
    }
    const auto order = [](const Worker& one) {
        return std::tuple(one.launcher, one.launch, one.rank ? one.rank->local : 0, one.process.pid);
    };
    std::ranges::sort(workers, {}, order);
    workers.erase(std::unique(workers.begin(), workers.end(),
                              [](const Worker& a, const Worker& b) { return a.process.pid == b.process.pid; }),
                  workers.end());
    add_children(table, workers);
    sort_unique(unreadable);
    if (!unreadable.empty()) {
        const auto shown_count = std::min<std::size_t>(unreadable.size(), 8);
        census.notes.push_back(
            fmt::format("cannot read the variables of process {}{}: permission denied, so rank, GPUs and NIC are not "
                        "known; run as the owner or as root",
                        fmt::join(unreadable.begin(), unreadable.begin() + static_cast<int>(shown_count), ", "),
                        shown_count < unreadable.size() ? " and others" : ""));
    }
    return census;
}

}  // namespace tilebind
