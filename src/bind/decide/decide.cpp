#include "decide/decide.hpp"

#include "base/text.hpp"
#include "decide/grants.hpp"
#include "decide/mps.hpp"
#include "decide/program_rules.hpp"
#include "decide/rebinding.hpp"
#include "node/device_names.hpp"
#include "options/request.hpp"
#include "plan/variables.hpp"
#include "tilebind/filter.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// A binding inside a process that nothing has given a rank. A framework may have started it, or be about to.
bool has_no_rank(const RankState& state) {
    const auto& launch = state.launch();
    return launch.moment != Moment::before_exec && launch.launcher == nullptr && !launch.rank_is_typed &&
           !state.is_bound;
}

Planned first_binding(const RankState& state, const Gathered& gathered) {
    auto notes = state.asked.notes;
    auto planned = plan_share(state, gathered, notes);
    if (state.job.rank.local == 0) append(planned.notes, notes);
    for (const auto& finding : state.inherited.findings)
        if (finding.kind == "stacked_masks" && planned.share.devices.empty() &&
            !planned.request.cpu_only.contains(state.job.rank.local))
            planned.notes.push_back(fmt::format("rank {} sees no GPU: {}", state.rank.local, finding.text()));
    return planned;
}

/// What torch.distributed reads, under a launcher that calls it something else.
void export_world(const Environment& environment, const Rank& rank, Share& share) {
    if (environment.has("RANK") && !is_under_a_binding(environment)) return;
    // A world that the user has sized otherwise spans more nodes, and which of them this is cannot be known.
    const auto size = is_under_a_binding(environment) ? std::nullopt : environment.get("WORLD_SIZE");
    if (rank.launcher.empty() && size && size != std::to_string(rank.local_size)) return;
    if (rank.launcher.empty() || (rank.world && rank.world_size)) {
        share.env.emplace_back("RANK", std::to_string(rank.world.value_or(rank.local)));
        share.env.emplace_back("WORLD_SIZE", std::to_string(rank.world_size.value_or(rank.local_size)));
    }
}

void note_kept_cpus(const RankState& state, Assignment& assignment) {
    const auto& node = state.node;
    auto& share = assignment.share;
    share.cpus = state.launch().pinned;
    const auto near = [&](DeviceId device) {
        return node.sockets(node.card(device).cpus).intersects(node.sockets(share.cpus));
    };
    if (node.is_this_machine && state.asked.is_typed("keep-cpus") && !share.devices.empty() &&
        std::ranges::none_of(share.devices, near))
        assignment.notes.push_back(fmt::format("rank {} keeps CPUs {}, which are far from {}; drop --keep-cpus",
                                               share.rank, share.cpus.list(), joined_names(share.devices)));
}

/// What another binding left must not reach the program beside this one's variables.
void take_back_leftovers(const RankState& state, Share& share) {
    const auto& present = state.observation.environment;
    const auto is_open = [&](const std::string& name) {
        return !sets(share.env, name) && !holds(share.unset, name) && name != mark_variable &&
               name != defaults_variable;
    };
    for (const auto& [name, value] : state.arrived.all())
        if (present.get(name) != value && is_open(name)) share.env.emplace_back(name, value);
    const auto users = without_leftovers(state.arrived);
    for (const auto& [name, value] : present.all())
        if (!users.has(name) && is_open(name)) share.unset.push_back(name);
}

/// The devices' numbers in a view that no mask can change any more.
void index_in_fixed_view(const Node& node, const Environment& environment, Share& share) {
    std::erase_if(share.env, [](const auto& entry) {
        const auto* row = binding_variable(entry.first);
        return holds(variable::read_by_runtimes, entry.first) || entry.first == variable::assigned_indices ||
               (row != nullptr && row->derive != nullptr && !entry.first.starts_with("TILEBIND_"));
    });
    const auto seen = view(node, environment);
    std::vector<int> indices;
    for (const auto id : share.devices) {
        const auto* device = find_device(seen, id);
        if (device == nullptr)
            refuse("{} does not show as a device here, and no mask can be changed any more; launch with `tilebind run`",
                   id.name());
        if (device->position >= 0) indices.push_back(position_in_devices(seen, *device, mask_of(device->backend)));
    }
    // Sub-devices and composite devices have no index.
    if (!indices.empty() && indices.size() == share.devices.size())
        share.env.emplace_back(variable::assigned_indices, joined(indices, ","));
}

}  // namespace

std::optional<std::string> entry_for_peers(const Node& node, const Observation& observation) {
    const RankState state(node, observation);
    return state.is_bound ? std::nullopt : grant_entry(state);
}

Assignment decide(const Node& node, const Observation& observation, const Gathered& gathered) {
    const RankState state(node, observation);
    auto planned = state.is_bound ? second_binding(state) : first_binding(state, gathered);
    auto mps = needed_mps(state, planned);
    if (!state.is_bound) mask_for_mps(state, mps, planned.request, planned.share);
    Assignment assignment{state.rank, std::move(planned.share), std::move(planned.notes), planned.is_unchanged};
    auto& share = assignment.share;
    share.rank = state.rank.local;
    if (share.keep_cpus && state.node.is_this_machine) share.cpus = state.launch().pinned;
    if (share.threads_by == ThreadsBy::cpus) share.threads = share.cpus.size();
    if (state.job.rank.local == 0 && (!assignment.is_standing || state.program.gpus_needed > 1))
        append(assignment.notes, program_notes(state, planned.request, share));
    if (observation.has_fixed_places && planned.request.keep_cpus && !state.asked.is_typed("keep-cpus") &&
        state.job.rank.local == 0 && !assignment.is_standing)
        assignment.notes.emplace_back(
            "OpenMP fixed its places before this binding, so each rank keeps its CPUs; launch with `tilebind run`, or "
            "without OMP_PROC_BIND and OMP_PLACES");
    // Lightning takes LOCAL_RANK to mean that its other workers have been started, and waits for them.
    if (has_no_rank(state)) std::erase_if(share.env, [](const auto& entry) { return entry.first == "LOCAL_RANK"; });
    if (sets(share.env, "LOCAL_RANK")) export_world(state.arrived, state.rank, share);
    if (const auto& slot = observation.slot) {
        const auto outer = state.environment.get(part_variable).value_or("");
        share.env.emplace_back(part_variable,
                               fmt::format("{}{}{}/{}", outer, outer.empty() ? "" : ",", slot->number, slot->count));
    }
    if (!state.node.is_this_machine) assignment.job_cpus = state.job.cpus;
    if (!assignment.is_standing && planned.request.keep_cpus) note_kept_cpus(state, assignment);
    if (!assignment.is_standing && state.launch().moment == Moment::after_start)
        index_in_fixed_view(node, state.arrived, share);
    take_back_leftovers(state, share);

    const auto outer = mark_in(observation.environment);
    Mark mark{state.is_bound ? outer.id : state.launch().id, place_of(state.rank), option_words(planned.request)};
    mark.is_unasked = observation.is_unasked && !state.is_bound;
    record_changes(mark, state.arrived, state.launch().pinned, share);
    assignment.mark = mark_text(assignment.is_standing ? outer : mark);
    assignment.mps = std::move(mps);
    assignment.memory_is_default = state.asked.is_default("mem");
    assignment.cpus_are_default =
        !planned.request.strict && !state.asked.has_typed_change(affects::cores | affects::pinning);
    assignment.restores_cpus = state.launch().replaces_binding;
    assignment.resets_memory = (state.is_bound || state.launch().replaces_binding) && !share.binds_memory() &&
                               binds_memory(request_of(outer.options).memory);
    return assignment;
}

}  // namespace tilebind
