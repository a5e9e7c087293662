#include "predict/simulated_run.hpp"

#include "base/text.hpp"
#include "decide/decide.hpp"
#include "decide/farm_parts.hpp"
#include "decide/job.hpp"
#include "decide/peers.hpp"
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

Observation simulated_observation(Launch launch, const StartingRank& rank, const LineLayout& layout) {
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
    Call call{.environment = variables,
              .asked = options_of(Settings(variables, rank.run->typed_settings)),
              .program = rank.run->operands,
              .is_torch_script = rank.run->has(torch_script_switch)};
    return {.call = std::move(call), .job = job_of(launch, variables, rank.run->rank_override()), .host = "the node"};
}

/// One rank between its observation and its decision. It does not move, since its situation points into it.
struct WaitingRank {
    StartingRank& rank;
    Observation observation;
    Situation situation;
    std::optional<FarmPart> part;
    Options options;

    WaitingRank(const Node& node, StartingRank& starting, Observation observed)
        : rank(starting),
          observation(std::move(observed)),
          situation(situation_of(node, observation)),
          part(first_part(situation)),
          options(layered_options(situation, part)) {}

    static std::optional<FarmPart> first_part(const Situation& situation) {
        if (!situation.is_farm_task) return std::nullopt;
        const FarmParts parts(situation);
        return parts.count() > 0 ? std::optional(parts.part(0)) : std::nullopt;
    }
};

/// Takes a step, unless `run` would change nothing in its place.
void or_stand_back(const Options& asked, LineLayout& layout, const std::function<void()>& step) try {
    if (!asked.request.off) step();
} catch (const Error& error) {
    layout.note(note_on_standing_back(asked, error));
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
    std::vector<std::unique_ptr<WaitingRank>> waiting;
    // Only ranks of one launcher that agree on their number meet.
    std::map<std::pair<const WorkerParent*, int>, std::vector<std::string>> meetings;
    const auto meeting_of = [&](const WaitingRank& one) -> std::vector<std::string>& {
        return meetings[{one.rank.parent.get(), one.observation.job.rank.local_size}];
    };
    for (auto& rank : ranks) {
        if (rank.run == nullptr) continue;
        const auto asked = options_of(Settings(known_variables(rank.environment), rank.run->typed_settings));
        // A rank that was typed wrongly is refused like any malformed option.
        if (const auto given = rank.run->rank_override(); given.local || given.local_size)
            simulated_observation(launch, rank, layout);
        or_stand_back(asked, layout, [&] {
            auto own = std::make_unique<WaitingRank>(node, rank, simulated_observation(launch, rank, layout));
            if (const auto entry = entry_for_peers(own->situation, own->options)) {
                auto& meeting = meeting_of(*own);
                meeting.resize(own->situation.ranks);
                meeting[own->situation.local] = *entry;
            }
            if (own->part) layout.note("--part any is taken to find the first part free");
            waiting.push_back(std::move(own));
        });
    }
    for (const auto& own : waiting)
        or_stand_back(own->observation.call.asked, layout, [&] {
            const auto gathered = gathered_from(meeting_of(*own), own->situation.local, own->options.request.wait);
            const auto assignment = decide(own->situation, own->options, gathered);
            for (const auto& note : assignment.notes) layout.note(note);
            apply_to(own->rank, assignment);
        });
} catch (const Error& error) {
    refuse("`tilebind run` would refuse this launch: {}", error.what());
}

}  // namespace tilebind
