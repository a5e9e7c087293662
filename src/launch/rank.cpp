#include "base/text.hpp"
#include "launch/launchers.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr std::string_view way_out = "pass --rank R --ranks N, this rank's number on the node and their count there";

std::optional<int> number_from(const Environment& environment, std::string_view name) {
    return whole_number(trim(environment.get(name).value_or("")));
}

bool is_confirmed(const Launcher& launcher, const Environment& environment) {
    if (!environment.has(launcher.local_rank)) return false;
    // LOCAL_RANK is also a name that job scripts export, and a batch script carries SLURM_LOCALID=0 without being a
    // step.
    if (launcher.name == "torchrun") return environment.has("TORCHELASTIC_RUN_ID");
    if (launcher.name != "Slurm") return true;
    return environment.has(launcher.local_size) || environment.has("SLURM_STEP_ID") ||
           environment.has("SLURM_STEPID") || environment.get(launcher.local_rank) != "0";
}

/// This node's entry of a list such as "2(x3),1".
std::optional<int> slurm_local_size(std::string_view list, const Environment& environment) {
    const auto node = number_from(environment, "SLURM_NODEID");
    const auto runs = split(list, ',');
    if (!node && runs.size() > 1) return std::nullopt;
    int before = node.value_or(0);
    for (const auto run : runs) {
        const auto repeat = run.find("(x");
        const auto tasks = whole_number(run.substr(0, repeat));
        const auto nodes = repeat == std::string_view::npos ? 1
                           : run.ends_with(')') ? whole_number(run.substr(repeat + 2, run.size() - repeat - 3))
                                                : std::nullopt;
        if (!tasks || !nodes) break;
        if (before < *nodes) return tasks;
        before -= *nodes;
    }
    refuse("SLURM_STEP_TASKS_PER_NODE={} has no count for node {}; {}", shown(list), node.value_or(0), way_out);
}

std::optional<int> local_size_of(const Launcher& launcher, const Environment& environment) {
    if (launcher.name == "Flux") {
        // Were the tasks spread unevenly, some node would hold more than this and fail aloud.
        const int tasks = number_from(environment, launcher.world_size).value_or(0);
        const int nodes = number_from(environment, "FLUX_JOB_NNODES").value_or(0);
        return tasks > 0 && nodes > 0 && tasks % nodes == 0 ? std::optional(tasks / nodes) : std::nullopt;
    }
    auto name = launcher.local_size;
    if (launcher.name == "PALS" && !environment.has(name)) name = "PMI_LOCAL_SIZE";
    const auto value = environment.get(name);
    // Older PALS gives the rank alone. One rank a device is then right for any smaller count, and fails aloud for more.
    if (!value) return launcher.local_rank == "PALS_LOCAL_RANKID" ? std::optional(rank_per_device) : std::nullopt;
    if (launcher.name == "Slurm") return slurm_local_size(*value, environment);
    return number_in(*value, 1, limits::ranks_per_node, name);
}

int local_rank_of(const Launcher& launcher, const Environment& environment) {
    const int rank =
        number_in(*environment.get(launcher.local_rank), 0, limits::ranks_per_node - 1, launcher.local_rank);
    if (launcher.name != "torchrun" || rank != 0) return rank;
    // With virtual local ranks torchrun tells every worker that it is 0.
    const long long size = number_from(environment, launcher.local_size).value_or(0);
    const auto nodes = number_from(environment, "GROUP_WORLD_SIZE");
    if (size == 0 || !nodes || number_from(environment, launcher.world_size) != *nodes * size) return rank;
    return static_cast<int>(number_from(environment, launcher.world_rank).value_or(0) % size);
}

/// Refuses when a launcher that gave no local rank started several processes, alone or inside `found`.
void require_no_unnumbered_ranks(const Environment& environment, const Launcher* found) {
    const auto require_at_most = [&](std::string_view name, int most) {
        if (number_from(environment, name).value_or(0) > most)
            refuse("{}={} shows that this is one of several ranks, but no launcher says which on this node; {}", name,
                   shown(*environment.get(name)), way_out);
    };
    if (found != nullptr) {
        const auto step = number_from(environment, found->world_size);
        if (found->name != "Slurm" || !step) return;
        for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) require_at_most(name, *step);
        return;
    }
    for (const auto& launcher : launchers) {
        for (const auto name : {launcher.world_size, launcher.local_size}) require_at_most(name, 1);
        for (const auto name : {launcher.world_rank, launcher.local_rank}) require_at_most(name, 0);
    }
    for (const char* name : {"PMIX_RANK", "PMI_ID", "ALPS_APP_PE"}) require_at_most(name, 0);
}

}  // namespace

std::vector<const Launcher*> launchers_in(const Environment& environment) {
    std::vector<const Launcher*> found;
    for (const auto& launcher : launchers)
        if (is_confirmed(launcher, environment)) found.push_back(&launcher);
    return found;
}

bool acted_between(const Launcher& launcher, const Environment& outer, const Environment& inner) {
    return outer.get(launcher.local_rank) != inner.get(launcher.local_rank) ||
           outer.get(launcher.local_size) != inner.get(launcher.local_size);
}

std::pair<std::optional<int>, std::optional<int>> world_rank_and_size(const Environment& environment) {
    for (const auto& launcher : launchers)
        if (const auto rank = number_from(environment, launcher.world_rank))
            return {rank, number_from(environment, launcher.world_size)};
    return {number_from(environment, "PMIX_RANK"), std::nullopt};
}

const Launcher* innermost_launcher(const Environment& environment, const Environment& outer) {
    const auto found = launchers_in(environment);
    for (const auto* launcher : found)
        if (acted_between(*launcher, outer, environment)) return launcher;
    return found.empty() ? nullptr : found.front();
}

Rank detect_rank(const Environment& environment, RankOverride given, const Environment& outer) {
    const auto* launcher = innermost_launcher(environment, outer);
    if (!given.local) require_no_unnumbered_ranks(environment, launcher);
    Rank rank;
    if (launcher != nullptr) {
        rank.launcher = launcher->name;
        rank.world = number_from(environment, launcher->world_rank);
        rank.world_size = number_from(environment, launcher->world_size);
        rank.local = given.local ? *given.local : local_rank_of(*launcher, environment);
        const auto size = given.local_size ? given.local_size : local_size_of(*launcher, environment);
        if (!size)
            refuse("{} gives {} but not the number of ranks on this node; pass --ranks N", launcher->name,
                   launcher->local_rank);
        rank.local_size = *size;
    } else {
        if (given.local && !given.local_size)
            refuse("--rank {} needs --ranks N too, the number of ranks on this node", *given.local);
        if (!given.local && given.local_size.value_or(1) != 1)
            refuse("--ranks {} needs --rank R too, since no launcher says which this one is", *given.local_size);
        rank.local = given.local.value_or(0);
        rank.local_size = given.local_size.value_or(1);
    }
    if (rank.local < 0 || (rank.local_size != rank_per_device && rank.local >= rank.local_size))
        refuse("local rank {} is not among the {} on this node, which count from 0; {}", rank.local,
               counted(rank.local_size, "rank"), way_out);
    return rank;
}

}  // namespace tilebind
