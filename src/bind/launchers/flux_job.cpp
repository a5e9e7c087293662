// Reads a job's specification, resources and task map, which Flux's RFCs 25, 20 and 34 define.
#include "launchers/flux_job.hpp"

#include <nlohmann/json.hpp>

#include "base/lists.hpp"
#include "launchers/rank.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using FluxJson = nlohmann::json;

/// Calls `deal(node, tasks)` for each run of tasks in their order. A block is [first node, nodes, tasks each, repeats].
void walk_task_map(const FluxJson& map, auto deal) {
    long long runs = 0;
    for (const auto& block : map)
        for (int turn = 0; turn < block.at(3).get<int>() && ++runs < 2LL * limits::ranks_per_job; ++turn)
            for (int step = 0; step < block.at(1).get<int>() && ++runs < 2LL * limits::ranks_per_job; ++step)
                deal(block.at(0).get<long long>() + step, block.at(2).get<int>());
}

void read_task_map(const FluxJson& map, int task, Variables& answers) {
    long long before = 0;
    std::optional<long long> own;
    walk_task_map(map, [&](long long node, int tasks) {
        if (before <= task && task < before + tasks) own = node;
        before += tasks;
    });
    if (!own) return;
    long long size = 0;
    walk_task_map(map, [&](long long node, int tasks) { size += node == own ? tasks : 0; });
    answers.insert(answers.end(),
                   {{launcher_answer::ranks, std::to_string(size)}, {launcher_answer::node, std::to_string(*own)}});
}

int gpus_of_slot(const FluxJson& resources) {
    const auto& outer = resources.at(0);
    for (const auto& resource : (outer.at("type") == "node" ? outer.at("with").at(0) : outer).at("with"))
        if (resource.at("type") == "gpu") return resource.at("count").get<int>();
    return 0;
}

/// The job's nodes count in the order of their brokers' ranks.
std::string cores_of_node(const FluxJson& resources, int node) {
    const auto& entries = resources.at("execution").at("R_lite");
    const auto brokers_of = [](const FluxJson& entry) { return Bitmap::parse(entry.at("rank").get<std::string>()); };
    Bitmap brokers;
    for (const auto& entry : entries) brokers |= brokers_of(entry);
    for (const auto& entry : entries)
        if (node < brokers.size() && brokers_of(entry).contains(brokers.members()[node]))
            return entry.at("children").at("core").get<std::string>();
    return "";
}

}  // namespace

Variables ask_flux(const Environment& environment, const CommandRunner& run) {
    Variables answers;
    const std::string job(environment.get("FLUX_JOB_ID").value_or(""));
    if (job.empty() || job.starts_with('-') || environment.has(launcher_answer::ranks)) return answers;
    try {
        if (number_from(environment, "FLUX_JOB_NNODES") != 1)
            read_task_map(FluxJson::parse(run({"flux", "job", "taskmap", job})),
                          number_from(environment, "FLUX_TASK_RANK").value_or(-1), answers);
        const auto spec = FluxJson::parse(run({"flux", "job", "info", job, "jobspec"}));
        const auto options = spec.value("/attributes/system/shell/options"_json_pointer, FluxJson::object());
        // With --tasks-per-node and its like, a slot is no task.
        if (!options.contains("per-resource"))
            answers.emplace_back(launcher_answer::gpus_per_rank, std::to_string(gpus_of_slot(spec.at("resources"))));
        if (const auto affinity = options.value("cpu-affinity", FluxJson());
            affinity.is_string() && affinity.get<std::string>().ends_with("off"))
            answers.emplace_back(
                launcher_answer::cores,
                cores_of_node(FluxJson::parse(run({"flux", "job", "info", job, "R"})),
                              number_from(Environment().with(answers), launcher_answer::node).value_or(0)));
    } catch (const std::exception&) {
        return answers;
    }
    return answers;
}

}  // namespace tilebind
