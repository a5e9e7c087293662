#include "decide/situation.hpp"

#include "base/text.hpp"
#include "decide/job.hpp"
#include "place/home_cores.hpp"
#include "plan/variables.hpp"
#include "tilebind/limits.hpp"
#include "view/mps.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

Environment arrived_with(const Observation& observation) {
    const auto& launch = *observation.job.launch;
    const auto& present = observation.call.environment;
    if (launch.moment == Moment::after_start) return present;
    auto environment = without_other_jobs_bindings(present);
    return launch.replaces_binding ? before_unasked_binding(std::move(environment)) : environment;
}

/// Workers that a bound rank starts have its launch, but a rank typed for each.
bool is_bound_rank(const Job& job, const Environment& arrived, const Mark& outer) {
    if (!is_bound_already(arrived, job.launch->id)) return false;
    return !job.launch->rank_is_typed || outer.place == place_of(job.rank);
}

/// The rank as the outer binding had it, which may have been typed there.
Rank rank_in_mark(const Mark& outer, Rank rank) {
    const auto numbers = split(outer.place, '/');
    if (numbers.size() != 2) return rank;
    const auto local = whole_number(numbers[0]);
    const auto size = whole_number(numbers[1]);
    if (!local || !size || *local >= *size || *size > limits::ranks_per_node) return rank;
    rank.local = *local;
    rank.local_size = *size;
    return rank;
}

/// A model or snapshot of the very machine that the job runs on must still keep to the job's CPUs.
void keep_to_job(const Observation& observation, Node& node) {
    const auto& job = observation.job;
    if (!node.is_this_machine) {
        const auto cpus = node.cpus();
        node.is_this_machine = cpus.size() == observation.online_cpus && cpus.contains(job.cpus);
    }
    if (!node.is_this_machine) return;
    const auto allowed = job.cpus & node.allowed_cpus;
    node.keep_to(allowed.empty() ? job.cpus & node.cpus() : allowed);
    node.cpu_quota = job.launch->cpu_quota;
}

/// Where the scheduler has only named the job's cores, and has not confined the job to them.
void keep_to_named_cores(const Launch& launch, Node& node) {
    const auto positions = Bitmap::parse(launch.variables.get(launcher_answer::cores).value_or(""), "the job's cores");
    const auto launchers_cpus = launch.starter ? launch.starter->cpus.value_or(launch.cgroup) : launch.cgroup;
    CpuSet cpus;
    int position = 0;
    for (const auto& core : node.cores) {
        if (!core.cpus.intersects(launchers_cpus)) continue;
        if (positions.contains(position)) cpus |= core.cpus;
        ++position;
    }
    if (cpus.intersects(node.allowed_cpus)) node.keep_to(node.allowed_cpus & cpus);
}

/// Farms under other masks may be running on the same CPUs.
void keep_farm_at_home(const View& inherited, Node& node) {
    const auto granted = granted_leaves(inherited);
    if (!has_all_cpus(node) || granted.size() >= node.leaves().size()) return;
    const auto home = home_cpus(node, granted);
    if (home.intersects(node.allowed_cpus)) node.keep_to(node.allowed_cpus & home);
}

}  // namespace

Situation situation_of(const Node& node, const Observation& observation) {
    const auto& job = observation.job;
    const auto& asked = observation.call.asked;
    Situation situation{observation};

    situation.arrived = arrived_with(observation);
    situation.environment = without_mps(node, without_leftovers(situation.arrived), observation.mps);
    situation.has_users_thread_count = !has_launchers_thread_count(situation.environment, *job.launch) &&
                                       !sets(outer_defaults(situation.arrived), "OMP_NUM_THREADS");
    situation.program = traits_of(observation.call.program, situation.environment, node.site);

    situation.outer = mark_in(situation.arrived);
    situation.is_bound = is_bound_rank(job, situation.arrived, situation.outer);

    situation.rank = situation.is_bound ? rank_in_mark(situation.outer, job.rank) : job.rank;
    situation.is_farm_task = asked.request.any_part && (!situation.is_bound || asked.is_typed("part"));
    // A task that takes a part does not share it with the launcher's other workers, or with other bound ranks.
    const bool has_part_alone = situation.is_farm_task && (situation.is_bound || !job.launch->starts_together());
    situation.local = has_part_alone ? 0 : situation.rank.local;
    situation.ranks = has_part_alone ? 1 : situation.rank.local_size;

    situation.node = node;
    situation.site_cpus = node.allowed_cpus;
    keep_to_job(observation, situation.node);
    keep_to_named_cores(*job.launch, situation.node);
    situation.inherited = view(situation.node, situation.environment);
    if (situation.is_farm_task) keep_farm_at_home(situation.inherited, situation.node);
    return situation;
}

}  // namespace tilebind
