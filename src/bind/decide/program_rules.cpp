#include "decide/program_rules.hpp"

#include "base/text.hpp"
#include "decide/job.hpp"
#include "plan/cores.hpp"
#include "plan/home_cores.hpp"
#include "plan/variables.hpp"

namespace tilebind {
namespace {

constexpr const char* openmp_threads = "OMP_NUM_THREADS";
constexpr const char* openblas_threads = "OPENBLAS_NUM_THREADS";
constexpr int most_python_threads = 64;  // Above it, numexpr falls back to one thread.

int home_threads(const Node& node, const Request& request, const Share& share) {
    std::vector<DeviceId> leaves;
    for (const auto device : share.devices)
        for (const auto leaf : node.leaves(device.without_slice())) leaves.push_back(leaf);
    const auto home = home_cpus(node, leaves);
    return request.smt ? home.size() : core_count(node, home);
}

/// Each of a rank's worker processes starts pools of the rank's size, and OpenBLAS's then collapses.
void fit_python_threads(const RankState& state, const Request& request, Share& share) {
    const bool had_launchers_one = has_launchers_thread_count(state.arrived, state.launch());
    if (!state.program.is_python && !had_launchers_one) return;
    const auto written = std::ranges::find(share.env, openmp_threads, &Variables::value_type::first);
    int count = share.keep_cpus ? 1 : share.cpus.size();
    if (written != share.env.end()) {
        count = std::min(whole_number(written->second).value_or(1), most_python_threads);
        if (const int home = had_launchers_one ? home_threads(state.node, request, share) : 0; home > 0)
            count = std::min(count, home);
        written->second = std::to_string(count);
    } else if (state.arrived.has(openmp_threads)) {
        return;
    }
    const bool had_one = had_launchers_one || sets(outer_defaults(state.arrived), openblas_threads) ||
                         (state.node.is_this_machine && core_count(state.node, state.launch().pinned) == 1);
    // OpenBLAS reads its older name too.
    if (!had_one || count == 1 || state.environment.has(openblas_threads) || state.environment.has("GOTO_NUM_THREADS"))
        return;
    share.env.emplace_back(openblas_threads, "1");
    share.defaults.emplace_back(openblas_threads);
}

std::string hidden_gpus_note(const RankState& state, const Request& request, const Share& share) {
    const auto& program = state.program;
    if (share.devices.empty() || request.keep_gpus) return "";
    if (const int seen = count_of(numbered_gpus(view(state.node, state.environment.with(share.env))));
        seen < program.gpus_needed)
        return fmt::format("{} asks for {} with `{}`, and each rank sees {}; use --keep-gpus", program.name,
                           counted(program.gpus_needed, "GPU"), printable(program.gpu_words), seen);
    if (request.see != See::own || state.asked.find("see") != nullptr || state.rank.local_size == 1 || state.is_bound ||
        state.launch().moment == Moment::after_start)
        return "";
    if (program.needs_all_gpus)
        return fmt::format("each rank sees only its own GPU, and {} expects those of all ranks; use --see by-rank",
                           program.name);
    // Container runtimes and job scripts export the variable under other launchers too.
    if (state.local_rank_use() == LocalRankUse::often || state.environment.has("LOCAL_RANK"))
        return "each rank sees only its own GPU, as number 0; a script that selects device LOCAL_RANK needs --see "
               "by-rank";
    return "";
}

}  // namespace

void fit_to_program(const RankState& state, const Request& request, Share& share) {
    const auto& node = state.node;
    const auto& pinned = state.launch().pinned;
    const auto has_every_core = [&](const CpuSet& cpus) { return node.whole_cores(cpus).contains(node.allowed_cpus); };
    // Any pin would switch off the binding that it gives its workers.
    if (state.program.starts_workers && has_every_core(share.cpus) && pinned.contains(node.allowed_cpus)) {
        share.keep_cpus = true;
        share.cpus = node.allowed_cpus;
    }
    if (request.num_threads) return;
    if (state.program.counts_threads || state.program.starts_workers) {
        std::erase_if(share.env, [](const auto& entry) { return entry.first == openmp_threads; });
        std::erase(share.defaults, openmp_threads);
    }
    fit_python_threads(state, request, share);
}

std::vector<std::string> program_notes(const RankState& state, const Request& request, const Share& share) {
    std::vector<std::string> notes;
    if (auto note = hidden_gpus_note(state, request, share); !note.empty()) notes.push_back(std::move(note));
    if (request.keep_gpus && share.devices.size() > 1 && state.rank.local_size > 1)
        notes.emplace_back(
            "the ranks see more GPUs than there are ranks, so which one each uses is unknown; say so with "
            "--gpu-choice");
    if (state.program.is_python && request.threads != Threads::none && state.launch().moment == Moment::before_exec)
        notes.emplace_back(
            "--threads pins Python's main thread to one CPU, and worker processes such as a DataLoader's inherit that "
            "pin; with workers, use --threads none");
    const auto* launcher = state.launch().launcher;
    if (state.program.asks_for_locality && launcher != nullptr && launcher->pins.recorded.shows_in(state.environment) &&
        !share.keep_cpus && state.node.memories.size() > 1 && state.rank.local_size > 1)
        notes.push_back(fmt::format(
            "{} still takes each rank to be where it pinned it, so a communicator split by socket or NUMA node will be "
            "wrong; launch with --bind-to none",
            launcher->name));
    return notes;
}

}  // namespace tilebind
