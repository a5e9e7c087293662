// Which CPUs srun gives a step, and each of its tasks.
#include "base/text.hpp"
#include "node/locality.hpp"
#include "node/site.hpp"
#include "simulators/binding_lists.hpp"
#include "simulators/slurm_step.hpp"

namespace tilebind {
namespace {

/// Whether the step's tasks and their CPUs come to more than those of the job's directives.
bool asks_beyond_its_job(const LaunchLine& step) {
    const LaunchLine job{.dialect = step.dialect,
                         .lead = {},
                         .exported = {},
                         .defaults = step.defaults,
                         .parts = {},
                         .overrides = {},
                         .notes = {}};
    const auto tasks = job.has(Meaning::ranks) ? Meaning::ranks : Meaning::per_node;
    const auto cpus_of = [&](const LaunchLine& line) {
        return 1LL * line.written_count(tasks).value_or(0) * line.written_count(Meaning::cpus_per_rank).value_or(0);
    };
    const bool counts_alike = tasks == Meaning::ranks || !step.has(Meaning::ranks);
    return counts_alike && cpus_of(job) > 0 && cpus_of(step) > cpus_of(job);
}

/// How a step takes its turn through the sockets: one after the other, a task from each, or a CPU from each.
enum class Dealing { block, cyclic, full_cyclic };

int rounded_up(int count, int among) { return (count + among - 1) / among; }

/// What a step has of one socket: cores or threads, in their order.
struct SocketQueue {
    std::vector<CpuSet> items = {};
    bool has_last_core = false;
    std::size_t used = 0;
    int shares = 0;
    bool is_passed = false;  ///< Slurm has come to the socket's end, and so knows that nothing is left.
};

/// The socket of the next item. When all are used up they start over, from the one that was found empty last.
std::size_t next_socket(std::vector<SocketQueue>& sockets, std::size_t at, Dealing dealing) {
    auto last_found = at;
    for (std::size_t step = 0; step < sockets.size(); ++step) {
        const auto index = (at + step) % sockets.size();
        if (sockets[index].used < sockets[index].items.size()) return index;
        if (!sockets[index].is_passed) last_found = index;
        sockets[index].is_passed = true;
    }
    for (auto& socket : sockets) socket = {std::move(socket.items), socket.has_last_core};
    return next_socket(sockets, dealing == Dealing::block ? 0 : last_found, dealing);
}

/// Deals out `takers` shares of `each` items. In blocks, a socket is left when `most` shares have ended in it.
std::vector<CpuSet> dealt(std::vector<SocketQueue> sockets, Dealing dealing, int takers, int each,
                          std::optional<int> most = {}) {
    std::vector<CpuSet> shares(takers);
    if (std::ranges::all_of(sockets, [](const SocketQueue& socket) { return socket.items.empty(); })) return shares;
    std::size_t at = 0;
    for (auto& share : shares) {
        for (int item = 0; item < each; ++item) {
            at = next_socket(sockets, at, dealing);
            auto& socket = sockets[at];
            share |= socket.items[socket.used];
            ++socket.used;
            socket.is_passed = socket.has_last_core && socket.used == socket.items.size();
            if (dealing == Dealing::full_cyclic) at = (at + 1) % sockets.size();
        }
        if (dealing == Dealing::cyclic) at = (at + 1) % sockets.size();
        if (dealing != Dealing::block) continue;
        ++sockets[at].shares;
        if (sockets[at].shares == most) sockets[at].used = sockets[at].items.size();
    }
    return shares;
}

class SlurmCpus {
  public:
    SlurmCpus(const SlurmStep& step, LineLayout& layout)
        : step_(step),
          node_(step.node),
          line_(step.line),
          layout_(layout),
          cores_(domains(node_, Level::core)),
          sockets_(domains(node_, site_level(site_key::slurm_sockets).value_or(Level::socket))) {}

    void place() {
        if (site_level(site_key::slurm_cpus) == Level::thread) layout_.cpus_per_core = cores_[0].size();
        if (holds(step_.cpu_bind, ':')) return bind_listed_cpus();
        const auto hint = line_.text(Meaning::hint).value_or("");
        if (step_.cpu_bind.starts_with("rank") || !is_among(hint, {"", "multithread", "nomultithread"})) {
            return layout_.note_unpredicted(step_.cpu_bind.starts_with("rank") ? "--cpu-bind=" + step_.cpu_bind
                                                                               : "--hint=" + hint);
        }
        if (!has_known_distribution())
            return layout_.note_unpredicted("--distribution=" + line_.text(Meaning::distribution).value_or(""));
        const bool unbound = step_.cpu_bind == "none" || step_.cpu_bind == "no";
        if (!step_.cpu_bind.empty() && !unbound && !level_named(step_.cpu_bind))
            refuse("srun has no --cpu-bind={}; use none, threads, cores, sockets, ldoms, map_cpu: or mask_cpu:",
                   shown(step_.cpu_bind));
        const int by_gpu = line_.count(Meaning::cpus_per_gpu).value_or(0) * count_of(step_.gpus) / layout_.ranks;
        each_ = cpus_per_task().value_or(std::clamp(by_gpu, 1, node_.allowed_cpus.size()));
        if (line_.has(Meaning::cpus_per_rank) && !cpus_per_task()) {
            layout_.note("before Slurm 23.11 srun does not take -c from its job; give it to srun too");
            // The step then has all of the job's CPUs, which the line does not tell.
            if (!step_.holds_whole_nodes) return;
        }
        if (!step_.holds_whole_nodes && asks_beyond_its_job(line_))
            layout_.note(
                "the step asks for more CPUs than its job holds, so it starts only where every job gets whole nodes; "
                "give the job the same -c");
        lacks_cpu_count_ = !is_sized() && is_exact();
        if (lacks_cpu_count_)
            layout_.note(step_.holds_whole_nodes
                             ? "without -c, --exact or --exclusive on srun leaves each task one core"
                             : "without -c the job holds one core for each task; if the site gives every job whole "
                               "nodes, add `#SBATCH --exclusive`");
        count_threads();
        if (const int room = count_of(cores_) * threads_; layout_.ranks * each_ > room) {
            if (!line_.has(Meaning::oversubscribe))
                refuse("{} of {} do not fit in this node's {}; lower one of them, or add --ppn",
                       counted(layout_.ranks, "task"), counted(each_, "CPU"), room);
            layout_.cpus.assign(layout_.ranks, node_.allowed_cpus);
            return;
        }
        if (!is_exact() && step_.release < slurm_release::keeps_whole_step && !step_.gpus.empty() &&
            !near_any_gpu().contains(node_.allowed_cpus))
            return layout_.note(
                "before 26.05 Slurm takes some CPUs from a step that asks for only some of the GPUs; give their number "
                "with -c");
        split_sockets_for_gpus();
        const auto step = step_cpus();
        const auto level = unbound ? std::nullopt : bound_level(step);
        if (!level) return layout_.cpus.assign(layout_.ranks, step);
        // A task that is bound to cores leaves no thread of them to the next.
        const bool by_cores = level == Level::core;
        layout_.cpus = dealt(queues(step, by_cores), dealing(), layout_.ranks,
                             by_cores ? rounded_up(each_, threads_) : each_, line_.count(Meaning::per_socket));
        const auto parts = level == Level::socket ? sockets_ : domains(node_, *level);
        for (auto& cpus : layout_.cpus)
            cpus = widened(parts, cpus) & (level == Level::numa ? node_.allowed_cpus : step);
    }

  private:
    [[nodiscard]] std::optional<Level> site_level(std::string_view key) const {
        return level_named(site_value(node_.site, key));
    }

    /// Whether the step has only the CPUs that its tasks need. On srun, --exclusive also means --exact.
    [[nodiscard]] bool is_exact() const {
        return is_sized() || line_.has(Meaning::exact) || line_.has_own(Meaning::exclusive) || !step_.holds_whole_nodes;
    }

    [[nodiscard]] bool has_known_distribution() const {
        const auto text = substituted(line_.text(Meaning::distribution).value_or(""), ",", ':');
        return std::ranges::all_of(split(text, ':'), [](std::string_view word) {
            return is_among(word, {"*", "block", "cyclic", "fcyclic", "nopack"}) || word.starts_with("plane=");
        });
    }

    [[nodiscard]] Dealing dealing() const {
        const auto text = line_.text(Meaning::distribution).value_or("");
        const auto levels = split(std::string_view(text).substr(0, text.find(',')), ':');
        if (text.starts_with("plane") || (levels.size() > 1 && levels[1] == "block")) return Dealing::block;
        return levels.size() > 1 && levels[1] == "fcyclic" ? Dealing::full_cyclic : Dealing::cyclic;
    }

    /// Slurm ties a GPU only to whole sockets, so a site whose GPUs have less declares those parts to be sockets.
    void split_sockets_for_gpus() {
        if (!step_.binds_gpus_by_cpus() || site_level(site_key::slurm_sockets)) return;
        for (const auto level : {Level::socket, Level::numa, Level::cache}) {
            const auto parts = domains(node_, level);
            const auto is_whole = [&](DeviceId gpu) {
                return node_.card(gpu).cpus.contains(widened(parts, node_.card(gpu).cpus));
            };
            if (!std::ranges::all_of(step_.gpus, is_whole)) continue;
            if (level != Level::socket && layout_.ranks * each_ < count_of(cores_))
                layout_.assume(
                    fmt::format("Slurm is taken to count each {} as a socket, as it must to know a GPU's cores",
                                level == Level::numa ? "NUMA node" : "L3 cache"));
            sockets_ = parts;
            return;
        }
    }

    void count_threads() {
        auto hint = line_.text(Meaning::hint).value_or("");
        const int threads = cores_[0].size();
        const auto in_step = [&](const Flag& flag) { return flag.meaning == Meaning::hint; };
        if (!step_.cpu_bind.empty() && std::ranges::any_of(line_.parts[0].flags, in_step)) {
            layout_.notes.emplace_back("srun ignores --hint beside --cpu-bind; use --threads-per-core");
            hint = "multithread";
        }
        const auto typed = hint == "nomultithread" ? 1 : line_.count(Meaning::threads_per_core);
        threads_ = std::min(threads, typed.value_or(threads));
        binds_threads_ = typed.has_value() || hint == "multithread";
        layout_.cpus_per_core = threads_;
        if (binds_threads_ || threads == 1 || layout_.ranks * each_ > count_of(cores_)) return;
        const auto unit = site_level(site_key::slurm_cpus);
        if (lacks_cpu_count_ || unit == Level::core) threads_ = 1;
        if (unit == Level::thread) return;
        layout_.cpus_per_core = 1;
        if (!is_sized()) return;
        threads_ = 1;
        binds_threads_ = !line_.has(Meaning::per_socket);
        layout_.guesses_cpu_unit = !unit;
    }

    [[nodiscard]] std::optional<int> cpus_per_task() const {
        const auto* flag = line_.find(Meaning::cpus_per_rank);
        const bool is_jobs =
            flag != nullptr && !line_.has_own(Meaning::cpus_per_rank) && flag->name != "SRUN_CPUS_PER_TASK";
        return is_jobs && step_.release < slurm_release::inherits_cpu_count ? std::nullopt
                                                                            : line_.count(Meaning::cpus_per_rank);
    }

    [[nodiscard]] bool is_sized() const { return cpus_per_task() || line_.has(Meaning::cpus_per_gpu); }

    /// Each socket's cores within `cpus`, whole or as the threads that the step uses.
    [[nodiscard]] std::vector<SocketQueue> queues(const CpuSet& cpus, bool whole) const {
        std::vector<SocketQueue> all;
        for (const auto& socket : sockets_) {
            auto& queue = all.emplace_back(SocketQueue{.has_last_core = cpus.contains(socket.last())}).items;
            for (const auto& core : cores_) {
                if (!core.intersects(socket & cpus)) continue;
                if (whole) {
                    queue.push_back(core);
                    continue;
                }
                auto threads = core.members();
                threads.resize(std::min(threads_, count_of(threads)));
                for (const int cpu : threads) queue.emplace_back().insert(cpu);
            }
        }
        return all;
    }

    [[nodiscard]] int cores_in(const CpuSet& cpus) const {
        return static_cast<int>(
            std::ranges::count_if(cores_, [&](const CpuSet& core) { return core.intersects(cpus); }));
    }

    [[nodiscard]] CpuSet near_any_gpu() const {
        return union_of(step_.gpus, [&](DeviceId gpu) { return node_.card(gpu).cpus; });
    }

    /// A step that says how many CPUs it needs gets only those, from beside its GPUs first.
    [[nodiscard]] CpuSet step_cpus() const {
        if (!is_exact()) return node_.allowed_cpus;
        const bool pools = step_.release >= slurm_release::pools_threads;
        const int wanted = each_ > threads_ && !pools ? layout_.ranks * rounded_up(each_, threads_)
                                                      : rounded_up(layout_.ranks * each_, threads_);
        CpuSet near_all = node_.allowed_cpus;
        for (const auto gpu : step_.gpus) near_all &= node_.card(gpu).cpus;
        const int each = pools ? rounded_up(wanted, layout_.ranks) : std::max(1, wanted / layout_.ranks);
        CpuSet step;
        for (const auto& pool : {near_all, near_any_gpu(), node_.allowed_cpus}) {
            const int count = std::min(wanted - cores_in(step), cores_in(pool - step));
            const auto free = queues(pool - step, true);
            const auto turns =
                !pools && wanted < layout_.ranks && dealing() == Dealing::cyclic ? Dealing::block : dealing();
            const auto shares = dealt(free, turns, rounded_up(count, each), each);
            for (int share = 0; share < count / each; ++share) step |= shares[share];
            if (count % each != 0) step |= dealt(queues(shares.back() - step, true), turns, 1, count % each)[0];
        }
        return step;
    }

    /// Unasked, Slurm binds only where the tasks' CPUs come out even with the step's sockets, cores or threads.
    [[nodiscard]] std::optional<Level> bound_level(const CpuSet& step) const {
        if (const auto typed = level_named(step_.cpu_bind)) return typed;
        if (binds_threads_) return Level::thread;
        if (line_.has(Meaning::per_socket)) return Level::socket;
        if (const auto preset = site_level(site_key::slurm_cpu_bind)) return preset;
        const int needed = layout_.ranks * each_;
        const auto whole = std::ranges::count_if(sockets_, [&](const CpuSet& socket) { return step.contains(socket); });
        if (needed == whole && widened(sockets_, step) == step) return Level::socket;
        if (needed == cores_in(step)) return Level::core;
        return needed == step.size() ? std::optional(Level::thread) : std::nullopt;
    }

    void bind_listed_cpus() {
        if (step_.cpu_bind.find("_ldom:") == std::string::npos) {
            layout_.cpus = cycled(typed_sets(step_.cpu_bind, "cpu", node_.cpus()), layout_.ranks);
        } else {
            for (const auto& nodes : cycled(typed_sets(step_.cpu_bind, "ldom", node_.allowed_memory), layout_.ranks))
                layout_.cpus.push_back(cpus_of_memories(node_, nodes));
        }
    }

    const SlurmStep& step_;
    const Node& node_;
    const LaunchLine& line_;
    LineLayout& layout_;
    std::vector<CpuSet> cores_;
    std::vector<CpuSet> sockets_;
    int each_ = 1;     // CPUs a task.
    int threads_ = 1;  // Those of a core that count as CPUs.
    bool binds_threads_ = false;
    bool lacks_cpu_count_ = false;  // A task has one core, since nothing asks for more.
};

}  // namespace

void place_slurm_cpus(const SlurmStep& step, LineLayout& layout) { SlurmCpus(step, layout).place(); }

}  // namespace tilebind
