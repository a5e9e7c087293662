// Slurm as the audit predicts it. slurm_step.cpp has where it puts tasks.
#include "launchers/schedulers.hpp"
#include "simulators/dialects.hpp"
#include "simulators/slurm_step.hpp"

namespace tilebind {
namespace {

/// srun obeys the last of two flags, and a flag before a directive or a variable.
std::vector<std::string> slurm_opening_flags(const LaunchLine& line, const Opening& opening) {
    const auto binds = [&](Meaning meaning) { return line.has(meaning) && !is_no_binding(*line.find(meaning)); };
    const bool implies_gpu_bind =
        !line.has(Meaning::gpu_bind) && (line.has(Meaning::gpus_per_rank) || line.has(Meaning::per_gpu));
    std::vector<std::string> flags;
    if (binds(Meaning::cpu_bind)) flags.emplace_back("--cpu-bind=none");
    if (binds(Meaning::mem_bind)) flags.emplace_back("--mem-bind=none");
    if (opening.gpus && (binds(Meaning::gpu_bind) || implies_gpu_bind)) flags.emplace_back("--gpu-bind=none");
    return flags;
}

}  // namespace

const Dialect slurm_dialect{.name = "slurm",
                            .title = "Slurm",
                            .launcher = &slurm_launcher,
                            .commands = {"srun"},
                            .syntax = &slurm_syntax,
                            .allocates = Level::thread,
                            .reads_directives = true,
                            .spreads_evenly = true,
                            .place = lay_out_slurm,
                            .opening_flags = slurm_opening_flags};

}  // namespace tilebind
