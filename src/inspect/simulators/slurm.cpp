// Slurm as the audit predicts it. slurm_step.cpp has where it puts tasks.
#include "launchers/schedulers.hpp"
#include "simulators/dialects.hpp"
#include "simulators/slurm_step.hpp"

namespace tilebind {
namespace {

std::string slurm_opening_flags(const Node& node, const LaunchLine& line, const LineLayout& /*layout*/) {
    const bool binds_gpus =
        line.has(Meaning::gpus_per_rank) || line.has(Meaning::per_gpu) || line.has(Meaning::gpu_bind);
    return binds_gpus && !node.working_leaves().empty() ? "--gpu-bind=none" : "";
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
