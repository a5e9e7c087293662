#include "decide/told.hpp"

#include "base/text.hpp"
#include "launchers/rank.hpp"
#include "options/request.hpp"
#include "view/runtimes.hpp"

namespace tilebind {

void keep_to_told_cores(const Launch& launch, Node& node) {
    const auto positions = Bitmap::parse(launch.variables.get(told::cores).value_or(""), "the job's cores");
    const auto launchers_cpus = launch.starter ? launch.starter->cpus.value_or(launch.cgroup) : launch.cgroup;
    CpuSet cpus;
    int position = 0;
    for (const auto& core : node.cores)
        if (core.cpus.intersects(launchers_cpus) && positions.contains(position++)) cpus |= core.cpus;
    if (cpus.intersects(node.allowed_cpus)) node.keep_to(node.allowed_cpus & cpus);
}

void follow_told_gpus(RankState& state) {
    const auto* launcher = state.launch().launcher;
    if (launcher == nullptr || state.is_bound) return;
    auto& [request, options, notes, is_node_typed] = state.asked;
    const bool is_settled = has_option(request, affects::devices) || request.keep_gpus;
    const int each = number_from(state.launch().variables, told::gpus_per_rank).value_or(0);
    const int granted = count_of(granted_leaves(state.inherited));
    if (each > 1 && !is_settled && granted >= each) {
        set_option(request, "gpus-per-rank", std::to_string(each));
        options.push_back(
            {"gpus-per-rank", std::to_string(each), fmt::format("the job's request to {}", launcher->name)});
    }
    if (each > 0 || granted > 0 || state.node.working_leaves().empty() ||
        !launcher->gpus.none_asked.shows_in(state.environment))
        return;
    const auto message =
        fmt::format("this job asked for no GPU; give {} {} for some", launcher->name, launcher->gpus.flags);
    if (request.strict || state.asked.is_typed("per") || state.asked.is_typed("gpus") ||
        state.asked.is_typed("gpus-per-rank"))
        refuse("{}", message);
    if (request.cpu_only.size() < request.ranks) notes.push_back(message);
    for (int rank = 0; rank < request.ranks; ++rank) request.cpu_only.insert(rank);
}

}  // namespace tilebind
