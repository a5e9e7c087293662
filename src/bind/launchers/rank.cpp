#include "launchers/rank.hpp"

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

bool is_confirmed(const Launcher& launcher, const Environment& environment) {
    if (!environment.has(launcher.rank.local)) return false;
    const bool has_sign =
        std::ranges::any_of(launcher.rank.signs, [&](std::string_view name) { return environment.has(name); });
    switch (launcher.rank.confirm) {
        case Confirm::always: return true;
        case Confirm::by_default: return environment.has(launcher.rank.local_size);
        case Confirm::by_sign: return has_sign;
        case Confirm::in_step:
            return has_sign || environment.has(launcher.rank.local_size) || environment.get(launcher.rank.local) != "0";
        case Confirm::unless_in_slurm_step:
            return environment.get(*launcher.rank.signs.begin()) !=
                   fmt::format("{}.{}", environment.get("SLURM_JOB_ID").value_or(""),
                               environment.get("SLURM_STEP_ID").value_or(""));
    }
    return false;
}

/// This node's entry of a list such as "2(x3),1".
std::optional<int> size_in_list(std::string_view name, std::string_view list, std::optional<int> node) {
    const auto runs = split(list, ',');
    if (!node && runs.size() > 1) return std::nullopt;
    int before = node.value_or(0);
    for (const auto run : runs) {
        const auto repeat = run.find("(x");
        const auto tasks = whole_number(run.substr(0, repeat));
        const bool repeats = repeat != std::string_view::npos;
        const auto nodes = whole_number(repeats ? run.substr(repeat + 2, run.size() - repeat - 3) : "1");
        if (!tasks || !nodes || (repeats && !run.ends_with(')'))) break;
        if (before < *nodes) return tasks;
        before -= *nodes;
    }
    refuse("{}={} has no count for node {}; {}", name, shown(list), node.value_or(0), pass_the_rank);
}

std::optional<int> local_size_of(const Launcher& launcher, const Environment& environment) {
    // A batch script lists rank 0, and has no size.
    if (const auto members = environment.get(launcher.rank.local_members).value_or("");
        !members.empty() && environment.has(launcher.rank.local_size))
        return count_of(split(members, ','));
    if (launcher.rank.size_rule == SizeRule::even_share) {
        if (const auto size = number_from(environment, launcher_answer::ranks)) return size;
        const int tasks = number_from(environment, launcher.rank.world_size).value_or(0);
        const int nodes = number_from(environment, launcher.rank.node_count).value_or(0);
        // Variables without a job's id are a trial by hand. A real job may be packed, with 8 and 4 tasks on two nodes.
        const bool is_even = nodes == 1 || nodes == tasks || !environment.has(*launcher.launch.id.begin());
        return tasks > 0 && nodes > 0 && is_even && tasks % nodes == 0 ? std::optional(tasks / nodes) : std::nullopt;
    }
    const bool per_device = launcher.rank.size_rule == SizeRule::or_per_device;
    const auto name =
        per_device && !environment.has(launcher.rank.local_size) ? launcher.rank.other_size : launcher.rank.local_size;
    const auto value = environment.get(name);
    // One rank a device is right for any smaller count, and fails aloud for more.
    if (!value) return per_device ? std::optional(rank_per_device) : std::nullopt;
    if (launcher.rank.size_rule == SizeRule::list_by_node)
        return size_in_list(name, *value, number_from(environment, launcher.rank.node_number));
    return number_in(*value, 1, limits::ranks_per_node, name);
}

int local_rank_of(const Launcher& launcher, const Environment& environment) {
    const int rank = number_in(environment.get(launcher.rank.local).value_or(""), 0, limits::ranks_per_node - 1,
                               launcher.rank.local);
    if (launcher.rank.rule != RankRule::maybe_virtual || rank != 0) return rank;
    const long long size = number_from(environment, launcher.rank.local_size).value_or(0);
    const auto nodes = number_from(environment, launcher.rank.node_count);
    if (size == 0 || !nodes || number_from(environment, launcher.rank.world_size) != *nodes * size) return rank;
    return static_cast<int>(number_from(environment, launcher.rank.world).value_or(0) % size);
}

/// Refuses when a launcher that gave no local rank started several processes, alone or inside `found`.
void require_no_unnumbered_ranks(const Environment& environment, const Launcher* found) {
    const auto require_at_most = [&](std::string_view name, int most) {
        if (number_from(environment, name).value_or(0) > most)
            refuse("{}={} shows that this is one of several ranks, but no launcher says which on this node; {}", name,
                   shown(*environment.get(name)), pass_the_rank);
    };
    if (found != nullptr) {
        // A step may hold one helper a node, of an MPI whose own launcher is not in the table.
        const auto step = number_from(environment, found->rank.world_size);
        if (found->rank.confirm != Confirm::in_step || !step || launchers_in(environment).size() > 1) return;
        for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) require_at_most(name, *step);
        return;
    }
    for (const auto& launcher : launchers()) {
        for (const auto name : {launcher.rank.world_size, launcher.rank.local_size}) require_at_most(name, 1);
        for (const auto name : {launcher.rank.world, launcher.rank.local}) require_at_most(name, 0);
    }
    for (const char* name : {"PMIX_RANK", "PMI_ID", "ALPS_APP_PE"}) require_at_most(name, 0);
}

}  // namespace

std::optional<int> number_from(const Environment& environment, std::string_view name) {
    return name.empty() ? std::nullopt : whole_number(trim(environment.get(name).value_or("")));
}

std::vector<const Launcher*> launchers_in(const Environment& environment) {
    std::vector<const Launcher*> found;
    for (const auto& launcher : launchers())
        if (is_confirmed(launcher, environment) && (launcher.rank.confirm != Confirm::by_default || found.empty()))
            found.push_back(&launcher);
    return found;
}

const Launcher* acted_between(const std::vector<const Launcher*>& present, const Environment& outer,
                              const Environment& inner) {
    const auto differs = [&](std::string_view name) { return outer.get(name) != inner.get(name); };
    for (const auto* launcher : present) {
        // Launchers that share a variable for the rank are told apart by their sizes.
        const auto is_namesake = [&](const Launcher* other) {
            return other->rank.local == launcher->rank.local && differs(other->rank.local_size);
        };
        if (differs(launcher->rank.local_size) ||
            (differs(launcher->rank.local) && std::ranges::none_of(present, is_namesake)))
            return launcher;
    }
    return nullptr;
}

std::pair<std::optional<int>, std::optional<int>> world_rank_and_size(const Environment& environment) {
    for (const auto& launcher : launchers())
        if (const auto rank = number_from(environment, launcher.rank.world))
            return {rank, number_from(environment, launcher.rank.world_size)};
    return {number_from(environment, "PMIX_RANK"), std::nullopt};
}

Rank detect_rank(const Environment& environment, RankOverride given, const Environment& outer) {
    const auto present = launchers_in(environment);
    const auto* acted = acted_between(present, outer, environment);
    return rank_under(acted != nullptr || present.empty() ? acted : present.front(), environment, given);
}

Rank rank_under(const Launcher* launcher, const Environment& environment, RankOverride given) {
    if (!given.local) require_no_unnumbered_ranks(environment, launcher);
    Rank rank;
    if (launcher != nullptr) {
        rank.launcher = launcher->name;
        rank.world = number_from(environment, launcher->rank.world);
        rank.world_size = number_from(environment, launcher->rank.world_size);
        if (!rank.world_size) rank.world_size = number_from(environment, launcher_answer::world_size);
        rank.local = given.local ? *given.local : local_rank_of(*launcher, environment);
        const auto size = given.local_size ? given.local_size : local_size_of(*launcher, environment);
        if (!size)
            refuse("{} gives {} but not the number of ranks on this node; pass --ranks {}", launcher->name,
                   launcher->rank.local, launcher->rank.size_advice);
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
               counted(rank.local_size, "rank"), pass_the_rank);
    return rank;
}

}  // namespace tilebind
