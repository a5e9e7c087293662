#include "running/launches.hpp"

#include <unistd.h>

#include "audit/placement.hpp"
#include "base/text.hpp"
#include "node/device_names.hpp"
#include "running/crowding.hpp"
#include "running/repinning.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

/// Schedulers and container engines open only some GPUs to a cgroup, and numbers in masks count those.
bool may_fence_devices(const std::string& cgroup) {
    const Names owners{"slurm", "job_", "pbs", "lsf", "flux", "kubepods", "docker", "libpod"};
    return std::ranges::any_of(owners, [&](std::string_view owner) { return has_text(cgroup, owner); });
}

/// The node with only these GPUs open, counted as Slurm does; all of them if `open` is empty.
Node with_open_gpus(Node node, const Bitmap& open) {
    for (int index = 0; index < count_of(node.cards); ++index) {
        auto& card = node.cards[index];
        if (card.access == Access::denied && card.obstacle == Obstacle::cgroup) card.access = Access::open;
        if (!open.empty() && !open.contains(index) && card.access == Access::open) card.access = Access::denied;
    }
    return node;
}

/// Where Slurm binds each task to its own GPUs or shards, it renumbers this list from 0 as well.
bool slurm_names_gpus(const Environment& environment) {
    const auto binding = environment.get("SLURMD_TRES_BIND").value_or("none");
    return environment.has("SLURM_STEP_GPUS") && binding.ends_with("none");
}

std::vector<DeviceId> step_gpus(const Node& node, const Environment& environment) try {
    const auto cards = Bitmap::parse(environment.get("SLURM_STEP_GPUS").value_or(""));
    auto leaves = node.leaves();
    std::erase_if(leaves, [&](DeviceId leaf) { return !cards.contains(leaf.card); });
    return leaves;
} catch (const Error&) {
    return {};
}

/// The GPUs of a Slurm task whose mask has been renumbered from 0, which shows that its cgroup hides the others.
Bitmap fenced_by_slurm(const Environment& environment) try {
    auto given = Bitmap::parse(environment.get("SLURM_STEP_GPUS").value_or(""));
    for (const auto& facts : vendor_facts)
        if (const auto mask = environment.get(runtime_of(facts.vendor).mask);
            mask && !mask->empty() && !given.contains(Bitmap::parse(*mask)))
            return given;
    return {};
} catch (const Error&) {
    return {};
}

class LaunchReader {
  public:
    LaunchReader(const Node& node, const GpuUsers& users, std::optional<GpuChoice> choice, const CpuSet& reserved)
        : node_(node),
          users_(users),
          choice_(choice),
          reserved_(node.whole_cores(reserved)),
          own_cgroup_(device_cgroup_of_process(getpid())) {
        if (node.is_this_machine)
            for (const auto& memory : node.memories) all_memory_.insert(memory.id);
    }

    RunningLaunch read(const std::vector<Worker>& workers) {
        RunningLaunch launch;
        notes_.clear();
        noted_strays_ = false;
        auto& verdict = launch.verdict;
        verdict.sample_node = node_;
        for (const auto& worker : workers) add(launch, worker, count_of(workers));
        if (launch.workers.empty()) return launch;
        // Threads that crowd a rank's CPUs count whatever started them.
        const auto crowds = find_crowds(launch.workers);
        for (std::size_t i = 0; i < crowds.size(); ++i)
            if (auto& rank = verdict.sample_placements[i]; crowds[i].cpus == rank.cpus)
                rank.threads = std::max(rank.threads, crowds[i].threads);
        verdict.sample_node.allowed_cpus -= reserved_;

        const auto& first = launch.workers.front();
        verdict.ranks = count_of(launch.workers);
        verdict.hosts = 1;
        if (first.rank) verdict.missing_ranks = std::max(0, first.rank->local_size - verdict.ranks);
        if (verdict.missing_ranks > 0)
            notes_.push_back(
                fmt::format("only {} of the launch's {} on this node are seen, so no device is called idle",
                            verdict.ranks, counted(first.rank->local_size, "rank")));
        const bool complete = first.rank ? verdict.missing_ranks == 0 : verdict.ranks > 1;
        static_cast<Verdict&>(verdict) = audit(verdict.sample_node, verdict.sample_placements, complete);
        verdict.notes.insert(verdict.notes.begin(), notes_.begin(), notes_.end());
        if (verdict.missing_ranks > 0) verdict.not_judged.emplace_back("the ranks that are not seen");
        if (holds(launch.memory_policies, "")) verdict.not_judged.emplace_back("memory");
        if (holds(verdict.not_judged, "GPUs") && !users_.obstacle().empty())
            verdict.notes.push_back("the GPUs in use are not known: " + users_.obstacle());
        blame_crowds(node_, crowds, launch);
        const auto cgroup = device_cgroup_of_process(first.process.pid);
        fix_by_taskset(launch, cgroup != own_cgroup_ && may_fence_devices(cgroup));
        verdict.sample_findings = verdict.findings;
        launch.title = first.rank ? first.rank->launcher : "no launcher";
        if (first.launcher > 0) launch.title += fmt::format(", started by process {}", first.launcher);
        return launch;
    }

  private:
    Placement told_to(const Worker& worker, int local_rank, int ranks, Node& judged) {
        if (!worker.environment) return {};
        const auto& environment = *worker.environment;
        const auto cgroup = node_.cards.empty() ? own_cgroup_ : device_cgroup_of_process(worker.process.pid);
        const bool apart =
            cgroup != own_cgroup_ && !cgroup.empty() && (may_fence_devices(cgroup) || may_fence_devices(own_cgroup_));
        const auto other = apart ? std::optional(with_open_gpus(node_, fenced_by_slurm(environment))) : std::nullopt;
        const auto& node = other ? *other : node_;
        auto placement = placement_under(node, environment);
        placement.nic = named_nics(node, environment, local_rank);
        if (choice_) apply_choice(node, environment, *choice_, local_rank, ranks, placement);
        // The node's other GPUs are not the step's to use.
        if (!placement.planned && apart && slurm_names_gpus(environment))
            placement.job_devices = step_gpus(node_, environment);
        if (!apart) return placement;
        judged = with_open_gpus(std::move(judged), {});
        const auto named = parse_device_names(node, environment.get(variable::assigned_devices).value_or(""));
        if (named && !named->empty() && !placement.planned) {
            // tilebind's names are the same in every cgroup.
            placement.assigned = *named;
            placement.visible = concatenated(*named, [&](DeviceId device) { return node.leaves(device); });
            placement.job_devices =
                parse_device_names(node, environment.get(variable::job_devices).value_or("")).value_or(*named);
            placement.planned = true;
        } else if (!placement.planned && !slurm_names_gpus(environment) && may_fence_devices(cgroup)) {
            placement.visible.reset();
            add_once(notes_,
                     "the ranks run in another cgroup, which may hide GPUs and renumber the rest; run this inside "
                     "their job, or use `tilebind report`");
        }
        return placement;
    }

    void add(RunningLaunch& launch, const Worker& worker, int workers) {
        auto& verdict = launch.verdict;
        const int local_rank = worker.rank ? worker.rank->local : count_of(launch.workers);
        const int ranks = worker.rank ? std::max(worker.rank->local_size, local_rank + 1) : workers;
        auto placement = told_to(worker, local_rank, ranks, verdict.sample_node);
        placement.rank = worker.rank ? worker.rank->world.value_or(local_rank) : local_rank;
        const auto memory = memory_of_process(worker.process.pid, all_memory_);
        const auto cpus = cpus_of_process(worker.process.pid, worker.process.threads);
        // What was read of a process that has ended since may be cut short.
        if (cpus.empty() || (!memory && !living_process(worker.process.pid))) return;
        placement.cpus = cpus & node_.cpus();
        if (memory) placement.bound_memory = memory->nodes;
        if (!memory) add_once(notes_, "cannot read the memory policy of some processes; run as their owner or as root");
        // The job's cgroup is not this command's.
        if (node_.is_this_machine) verdict.sample_node.allowed_cpus |= placement.cpus;
        launch.shown.push_back(placement.assigned.empty() ? placement.visible : placement.assigned);
        if (const auto& use = launch.uses.emplace_back(users_.use_of(worker.pids())))
            apply_use(*use, placement, verdict.sample_node);
        launch.workers.push_back(worker);
        launch.memory_policies.push_back(memory ? memory->mode : "");
        verdict.sample_placements.push_back(std::move(placement));
    }

    /// What the drivers tell goes before what the variables suggest.
    void apply_use(const GpuUse& use, Placement& placement, Node& judged) {
        if (!use.strays.empty() && !std::exchange(noted_strays_, true))
            notes_.push_back(
                fmt::format("rank {} also holds a small context on {}, which is not counted; choose the device before "
                            "the first call to the GPU's runtime",
                            placement.rank, joined_names(use.strays, ", ")));
        if (use.devices.empty()) return;
        const auto told =
            placement.assigned.empty() ? placement.visible.value_or(std::vector<DeviceId>{}) : placement.assigned;
        // A driver that names only the card does not tell which of several visible parts is in use.
        const auto hides_part = [&](DeviceId device) {
            return std::ranges::count_if(told, [&](DeviceId one) { return device.contains(one); }) > 1;
        };
        if (placement.assigned.empty() && std::ranges::any_of(use.devices, hides_part)) return;
        std::vector<DeviceId> used;
        for (const auto device : use.devices) {
            // A driver may name only the card, and the variables its part.
            const auto known = used.size();
            std::ranges::copy_if(told, std::back_inserter(used), [&](DeviceId one) { return device.contains(one); });
            if (used.size() == known) used.push_back(device);
            if (auto& access = judged.cards[device.card].access; access == Access::denied) access = Access::open;
        }
        if (!placement.visible) placement.visible.emplace();
        for (const auto device : used) append(*placement.visible, node_.leaves(device.without_slice()));
        sort_unique(*placement.visible);
        placement.assigned = used;
        placement.cpu_only = false;
        placement.missing_device.reset();
    }

    const Node& node_;
    const GpuUsers& users_;
    std::optional<GpuChoice> choice_;
    CpuSet reserved_;
    std::string own_cgroup_;
    Bitmap all_memory_;
    std::vector<std::string> notes_;
    bool noted_strays_ = false;
};

void note_overlaps(const Node& node, RunningLaunches& running) {
    CpuSet taken;
    CpuSet shared;
    for (const auto& launch : running.launches) {
        const auto own = node.whole_cores(union_of(launch.verdict.sample_placements, &Placement::cpus));
        shared |= own & taken;
        taken |= own;
    }
    if (!shared.empty())
        running.notes.push_back(fmt::format(
            "each launch is judged apart, but several run on CPUs {}; `tilebind run --part any` keeps launches apart",
            shared.list()));
}

}  // namespace

RunningLaunches running_launches(const Node& node, const GpuUsers& users, const std::vector<pid_t>& named,
                                 std::optional<GpuChoice> choice, const CpuSet& reserved) {
    auto census = take_census(named, users.pids());
    RunningLaunches running{{}, std::move(census.notes)};
    LaunchReader reader(node, users, choice, reserved);
    for (auto first = census.workers.begin(); first != census.workers.end();) {
        const auto end =
            std::find_if(first, census.workers.end(), [&](const Worker& one) { return one.launch != first->launch; });
        if (auto launch = reader.read({std::make_move_iterator(first), std::make_move_iterator(end)});
            !launch.workers.empty())
            running.launches.push_back(std::move(launch));
        first = end;
    }
    note_overlaps(node, running);
    return running;
}

}  // namespace tilebind
