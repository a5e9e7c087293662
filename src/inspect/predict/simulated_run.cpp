#include "predict/simulated_run.hpp"

#include "base/text.hpp"
#include "decide/decide.hpp"
#include "decide/job.hpp"
#include "decide/job_slots.hpp"
#include "gather/standing_back.hpp"
#include "options/run_line.hpp"

namespace tilebind {
namespace {

/// As the first of the job's nodes, with nothing but this launch on it, shows it to every rank.
Launch simulated_launch(const Node& node, const Environment& outer, const LaunchLine& line, const LineLayout& layout) {
    const auto held = union_of(layout.cpus);
    Launch launch{line.dialect->launcher, {}};
    // A scheduler confines a step to its CPUs. Other launchers only pin.
    launch.cgroup = line.dialect->allocates && !held.empty() ? held : node.allowed_cpus | held;
    launch.starter = {{1}, true, launch.cgroup, known_variables(outer)};
    for (const auto& part : line.parts) {
        for (const auto& flag : part.flags)
            launch.starter->arguments += lower(fmt::format("{}={}=", flag.name, flag.value.text));
        for (const auto& word : part.program) launch.starter->arguments += lower(word.text) + '=';
    }
    return launch;
}

void tell_rank(const Launcher& launcher, int local, int ranks, Environment& variables) {
    const auto set = [&](std::string_view name, int value) {
        if (!name.empty()) variables.set(std::string(name), std::to_string(value));
    };
    set(launcher.rank.local, local);
    set(launcher.rank.local_size, ranks);
    set(launcher.rank.world_size, ranks);
    if (launcher.rank.size_rule == SizeRule::even_share) set(launcher.rank.node_count, 1);
    if (launcher.rank.confirm == Confirm::by_sign) set(*launcher.rank.signs.begin(), 0);
}

Observation simulated_observation(const Node& node, Launch launch, const StartingRank& rank, const LineLayout& layout) {
    auto& variables = launch.variables = known_variables(rank.environment);
    if (const auto& parent = rank.parent) {
        launch.launcher = parent->launcher;
        launch.starter = {
            {1}, true, parent->cpus.empty() ? launch.cgroup : parent->cpus, known_variables(parent->environment)};
    } else {
        variables = variables.with(layout.signs[rank.local]);
    }
    if (launch.launcher != nullptr)
        tell_rank(*launch.launcher, rank.local, rank.parent ? rank.parent->workers : layout.ranks, variables);
    launch.pinned = rank.cpus.intersects(launch.cgroup) ? rank.cpus : launch.cgroup;
    Observation observation{variables, job_of(launch, variables, rank.run->rank_override()),
                            with_sources(Settings(variables, rank.run->typed_settings))};
    observation.program = rank.run->operands;
    observation.is_torch_script = rank.run->has(torch_script_switch);
    observation.host = "the node";
    if (const RankState state(node, observation); state.asked.request.any_part)
        if (const JobSlots slots(state); slots.count() > 0) observation.slot = slots.slot(0);
    return observation;
}

/// False if `run` would change nothing in place of that step.
bool or_stand_back(const SourcedRequest& asked, LineLayout& layout, const std::function<void()>& step) try {
    if (!asked.request.off) step();
    return !asked.request.off;
} catch (const Error& error) {
    layout.note(note_on_standing_back(asked, error));
    return false;
}

void apply_to(StartingRank& rank, const Assignment& assignment) {
    const auto binding = resolve(assignment);
    for (const auto& name : binding.unset) rank.environment.unset(name);
    rank.environment = rank.environment.with(binding.set);
    if (binding.cpus) rank.cpus = *binding.cpus;
    if (binding.memory_policy != MemoryPolicy::first_touch)
        rank.memory = binds_memory(binding.memory_policy) ? binding.memory : Bitmap{};
}

}  // namespace

Environment known_variables(Environment environment) {
    std::vector<std::string> unknown;
    for (const auto& [name, value] : environment.all())
        if (!is_known(value)) unknown.push_back(name);
    for (const auto& name : unknown) environment.unset(name);
    return environment;
}

void simulate_run(Node node, const Environment& outer, const LaunchLine& line, std::span<StartingRank> ranks,
                  LineLayout& layout) try {
    node.is_this_machine = true;
    node.from_other_host = false;
    const auto launch = simulated_launch(node, outer, line, layout);
    std::vector<std::pair<StartingRank*, Observation>> observed;
    // Only ranks of one launcher that agree on their number meet.
    std::map<std::pair<const WorkerParent*, int>, std::vector<std::string>> meetings;
    for (auto& rank : ranks) {
        if (rank.run == nullptr) continue;
        const auto asked = with_sources(Settings(known_variables(rank.environment), rank.run->typed_settings));
        // A rank that was typed wrongly is refused like any malformed option.
        if (const auto given = rank.run->rank_override(); given.local || given.local_size)
            simulated_observation(node, launch, rank, layout);
        const auto observe = [&] {
            auto observation = simulated_observation(node, launch, rank, layout);
            const auto& own = observation.job.rank;
            if (const auto entry = entry_for_peers(node, observation)) {
                auto& meeting = meetings[{rank.parent.get(), own.local_size}];
                meeting.resize(own.local_size);
                meeting[own.local] = *entry;
            }
            observed.emplace_back(&rank, std::move(observation));
        };
        if (!or_stand_back(asked, layout, observe)) continue;
        const auto& observation = observed.back().second;
        if (observation.slot) layout.note("--part any is taken to find the first part free");
    }
    for (const auto& entry : observed) {
        const auto& observation = entry.second;
        const auto& own = observation.job.rank;
        const auto& meeting = meetings[{entry.first->parent.get(), own.local_size}];
        or_stand_back(observation.asked, layout, [&] {
            const auto assignment =
                decide(node, observation, gathered_from(meeting, own.local, observation.asked.request.wait));
            for (const auto& note : assignment.notes) layout.note(note);
            apply_to(*entry.first, assignment);
        });
    }
} catch (const Error& error) {
    refuse("`tilebind run` would refuse this launch: {}", error.what());
}

}  // namespace tilebind
