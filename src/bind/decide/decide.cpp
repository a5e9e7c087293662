#include "decide/decide.hpp"

#include "base/text.hpp"
#include "decide/program_notes.hpp"
#include "decide/rebinding.hpp"
#include "plan/variables.hpp"

namespace tilebind {
namespace {

/// What torch.distributed reads, under a launcher that calls it something else.
Variables world_variables(const Situation& situation) {
    const auto& rank = situation.rank;
    const auto& environment = situation.arrived;
    const bool are_users = !is_under_a_binding(environment);
    if (are_users && environment.has("RANK")) return {};
    if (rank.launcher.empty()) {
        // A world that the user has sized otherwise spans more nodes, and which of them this is cannot be known.
        const auto size = environment.get("WORLD_SIZE");
        if (are_users && size && size != std::to_string(rank.local_size)) return {};
    } else if (!rank.world) {
        return {};
    } else if (!rank.world_size) {
        return {{"RANK", std::to_string(*rank.world)}};
    }
    return {{"RANK", std::to_string(rank.world.value_or(rank.local))},
            {"WORLD_SIZE", std::to_string(rank.world_size.value_or(rank.local_size))}};
}

std::vector<std::string> notes_on_world(const Situation& situation, const Share& share) {
    const bool lacks_size =
        sets(share.env, "RANK") && !sets(share.env, "WORLD_SIZE") && !situation.arrived.has("WORLD_SIZE");
    if (!lacks_size || situation.rank.world != 0) return {};
    return {fmt::format(
        "{} does not tell the number of ranks, so RANK is set without WORLD_SIZE; export that before the launch",
        situation.rank.launcher)};
}

/// The parts of all farms that the task is in, the outermost first.
std::string part_list(const Situation& situation, const Request& request) {
    const auto own = fmt::format("{}/{}", request.part, request.parts);
    const auto outer = situation.environment.get(part_variable).value_or("");
    return outer.empty() ? own : fmt::format("{},{}", outer, own);
}

/// What another binding left must not reach the program beside this one's variables.
void take_back_leftovers(const Situation& situation, Share& share) {
    const auto& present = situation.call().environment;
    const auto is_unsettled = [&](const std::string& name) {
        return !sets(share.env, name) && !holds(share.unset, name) && name != mark_variable &&
               name != defaults_variable;
    };
    for (const auto& [name, value] : situation.arrived.all())
        if (present.get(name) != value && is_unsettled(name)) share.env.emplace_back(name, value);
    const auto users = without_leftovers(situation.arrived);
    for (const auto& [name, value] : present.all())
        if (!users.has(name) && is_unsettled(name)) share.unset.push_back(name);
}

/// Adds what the planner cannot know: the process's place in its launch, and what it has now.
Share share_of_process(const Situation& situation, const Options& options, const RankShare& planned) {
    auto share = planned.share;
    share.rank = situation.rank.local;
    const auto& pinned = situation.launch().pinned;
    if (share.keep_cpus && situation.node.is_this_machine) share.cpus = pinned;
    if (share.threads_by == ThreadsBy::cpus) share.threads = share.cpus.size();
    if (planned.in_force.keep_cpus && !planned.is_unchanged) share.cpus = pinned;
    if (sets(share.env, "LOCAL_RANK")) append(share.env, world_variables(situation));
    const bool has_taken_part = situation.is_farm_task && !options.request.any_part;
    if (has_taken_part) share.env.emplace_back(part_variable, part_list(situation, options.request));
    take_back_leftovers(situation, share);
    return share;
}

Mark mark_of(const Situation& situation, const RankShare& planned, const Share& share) {
    if (planned.is_unchanged) return situation.outer;
    Mark mark{.id = situation.is_bound ? situation.outer.id : situation.launch().id,
              .place = place_of(situation.rank),
              .options = option_words(planned.in_force),
              .is_unasked = situation.call().is_unasked && !situation.is_bound};
    record_changes(mark, situation.arrived, situation.launch().pinned, share);
    return mark;
}

bool has_earlier_memory_policy(const Situation& situation) {
    if (!situation.is_bound && !situation.launch().replaces_binding) return false;
    return binds_memory(request_of(mark_in(situation.call().environment).options).memory);
}

}  // namespace

Assignment decide(const Situation& situation, const Options& options, const Gathered& gathered) {
    const auto planned =
        situation.is_bound ? second_share(situation, options) : first_share(situation, options, gathered);
    Assignment assignment{situation.rank, share_of_process(situation, options, planned), planned.notes};
    const auto& share = assignment.share;
    append(assignment.notes, program_notes(situation, planned));
    append(assignment.notes, notes_on_world(situation, share));
    assignment.marks = defaults_record(defaults_of(share));
    assignment.marks.emplace_back(mark_variable, mark_text(mark_of(situation, planned, share)));
    assignment.cpus_before = situation.launch().pinned;

    assignment.is_in_force = planned.is_unchanged;
    assignment.resets_memory = !share.binds_memory() && has_earlier_memory_policy(situation);
    assignment.restores_cpus = situation.launch().replaces_binding;

    assignment.memory_is_default = options.is_default("mem");
    assignment.cpus_are_default =
        !options.request.strict && !options.has_typed_change(affects::cores | affects::pinning);
    if (!situation.node.is_this_machine) assignment.job_cpus = situation.observation.job.cpus;
    assignment.mps = planned.mps;
    return assignment;
}

}  // namespace tilebind
