#include "decide/program_notes.hpp"

#include "base/text.hpp"
#include "decide/layers.hpp"
#include "node/device_names.hpp"

namespace tilebind {
namespace {

std::string hidden_gpus_note(const Situation& situation, const RankShare& planned) {
    const auto& program = situation.program;
    const auto& request = planned.in_force;
    if (planned.share.devices.empty() || request.keep_gpus) return "";
    const int seen = count_of(numbered_gpus(view(situation.node, situation.environment.with(planned.share.env))));
    if (seen < program.gpus_needed) {
        const auto* way_out = request.parts > 1 ? "divide the node into fewer parts" : "use --keep-gpus";
        return fmt::format("{} asks for {} with `{}`, and each rank sees {}; {}", program.name,
                           counted(program.gpus_needed, "GPU"), printable(program.gpu_words), seen, way_out);
    }
    const bool hides_some = seen < count_of(numbered_gpus(situation.inherited));
    const bool is_view_settled = request.see || planned.options.find("see") != nullptr || situation.is_bound ||
                                 situation.launch().moment == Moment::after_start;
    if (!hides_some || is_view_settled || situation.rank.local_size == 1) return "";
    // Container runtimes and job scripts export the variable under other launchers too.
    if (local_rank_use(situation, request) == LocalRankUse::often || situation.environment.has("LOCAL_RANK") ||
        program.mentions_local_rank)
        return "each rank sees only its own GPU, as number 0; a script that selects device LOCAL_RANK needs --see "
               "by-rank";
    if (workers_per_rank(request) == 0 && is_set_up_for_oneccl(situation.environment, false))
        return "each rank sees only its own GPU, and oneCCL is faster when it sees its peers; use --see by-rank, or "
               "--see job if the program can pick TILEBIND_DEVICE_INDEX";
    return "";
}

/// What holds for every rank, and so is said by the first.
std::vector<std::string> first_ranks_notes(const Situation& situation, const RankShare& planned) {
    const auto& program = situation.program;
    const auto& request = planned.in_force;
    // The outer binding has said all this, unless only now the program is known.
    if (planned.is_unchanged && program.gpus_needed <= 1) return {};
    std::vector<std::string> notes;
    if (auto note = hidden_gpus_note(situation, planned); !note.empty()) notes.push_back(std::move(note));
    if (request.keep_gpus && planned.share.devices.size() > 1 && situation.rank.local_size > 1)
        notes.emplace_back(
            "the ranks see more GPUs than there are ranks, so which one each uses is unknown; say so with "
            "--gpu-choice");
    const auto python = situation.environment.get("PYTHON_EXEC").value_or("");
    if (program.starts_torchrun && !program.mentions_tilebind && !has_text(python, "tilebind"))
        notes.emplace_back("torchrun's workers are not bound one by one; set PYTHON_EXEC=tilebind-python for that");
    const bool keeps_cpus_unasked = request.keep_cpus && !planned.options.is_typed("keep-cpus");
    if (situation.call().has_fixed_places && keeps_cpus_unasked && !planned.is_unchanged)
        notes.emplace_back(
            "OpenMP fixed its places before this binding, so each rank keeps its CPUs; launch with `tilebind run`, or "
            "without OMP_PROC_BIND and OMP_PLACES");
    return notes;
}

bool keeps_far_cpus(const Situation& situation, const RankShare& planned) {
    const auto& node = situation.node;
    const auto& devices = planned.share.devices;
    if (planned.is_unchanged || !planned.in_force.keep_cpus || !planned.options.is_typed("keep-cpus")) return false;
    const auto sockets = node.sockets(situation.launch().pinned);
    const auto is_near = [&](DeviceId device) { return node.sockets(node.card(device).cpus).intersects(sockets); };
    return node.is_this_machine && !devices.empty() && std::ranges::none_of(devices, is_near);
}

}  // namespace

std::vector<std::string> program_notes(const Situation& situation, const RankShare& planned) {
    std::vector<std::string> notes;
    if (situation.local == 0) notes = first_ranks_notes(situation, planned);
    if (keeps_far_cpus(situation, planned))
        notes.push_back(fmt::format("rank {} keeps CPUs {}, which are far from {}; drop --keep-cpus",
                                    situation.rank.local, situation.launch().pinned.list(),
                                    joined_names(planned.share.devices)));
    return notes;
}

}  // namespace tilebind
