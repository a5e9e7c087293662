#include "decide/program_rules.hpp"

#include "base/text.hpp"
#include "plan/cpus.hpp"

namespace tilebind {
namespace {

std::string hidden_gpus_note(const RankState& state, const Request& request, const Share& share) {
    const auto& program = state.program;
    if (share.devices.empty() || request.keep_gpus) return "";
    const int seen = count_of(numbered_gpus(view(state.node, state.environment.with(share.env))));
    const bool hides_some = seen < count_of(numbered_gpus(state.inherited));
    if (seen < program.gpus_needed) {
        const auto* way_out = request.parts > 1 ? "divide the node into fewer parts" : "use --keep-gpus";
        return fmt::format("{} asks for {} with `{}`, and each rank sees {}; {}", program.name,
                           counted(program.gpus_needed, "GPU"), printable(program.gpu_words), seen, way_out);
    }
    if (!hides_some || request.see != See::own || state.asked.find("see") != nullptr || state.rank.local_size == 1 ||
        state.is_bound || state.launch().moment == Moment::after_start)
        return "";
    // Container runtimes and job scripts export the variable under other launchers too.
    if (state.local_rank_use() == LocalRankUse::often || state.environment.has("LOCAL_RANK") ||
        program.mentions_local_rank)
        return "each rank sees only its own GPU, as number 0; a script that selects device LOCAL_RANK needs --see "
               "by-rank";
    if (workers_per_rank(request) == 0 && is_set_up_for_oneccl(state.environment, false))
        return "each rank sees only its own GPU, and oneCCL is faster when it sees its peers; use --see by-rank, or "
               "--see job if the program can pick TILEBIND_DEVICE_INDEX";
    return "";
}

}  // namespace

std::vector<std::string> program_notes(const RankState& state, const Request& request, const Share& share) {
    std::vector<std::string> notes;
    if (auto note = hidden_gpus_note(state, request, share); !note.empty()) notes.push_back(std::move(note));
    if (request.keep_gpus && share.devices.size() > 1 && state.rank.local_size > 1)
        notes.emplace_back(
            "the ranks see more GPUs than there are ranks, so which one each uses is unknown; say so with "
            "--gpu-choice");
    const bool binds_workers =
        state.program.mentions_tilebind || has_text(state.environment.get("PYTHON_EXEC").value_or(""), "tilebind");
    if (state.program.starts_torchrun && !binds_workers)
        notes.emplace_back("torchrun's workers are not bound one by one; set PYTHON_EXEC=tilebind-python for that");
    return notes;
}

}  // namespace tilebind
