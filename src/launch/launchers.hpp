#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "tilebind/environment.hpp"

namespace tilebind {

/// The variables of one launcher. Rank and size always come from the same one.
struct Launcher {
    std::string_view name;
    std::string_view local_rank;
    std::string_view local_size;
    std::string_view world_rank;
    std::string_view world_size;
    /// How the names of its processes start, if those run on the job's CPUs and are no daemons that a site sets aside.
    std::string_view processes;
};

/// Likelier to be the inner one first.
inline constexpr std::array<Launcher, 10> launchers{{
    {"torchrun", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "RANK", "WORLD_SIZE", "pt_elastic torchrun python"},
    {"Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE", "mpirun mpiexec orte prte"},
    {"Hydra", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "hydra_ pmi_proxy"},
    {"MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
     "mpispawn hydra_"},
    {"MVAPICH", "MVP_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_SIZE", "MVP_COMM_WORLD_RANK", "MVP_COMM_WORLD_SIZE",
     "mpispawn hydra_"},
    {"PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE", ""},
    {"PALS", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE", "PMI_RANK", "PMI_SIZE", ""},
    {"jsrun", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_LOCAL_SIZE", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", ""},
    {"Flux", "FLUX_TASK_LOCAL_ID", "", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "flux-shell"},
    {"Slurm", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""},
}};

/// Those that started this process or one of its ancestors.
std::vector<const Launcher*> launchers_in(const Environment& environment);
/// Whether the launcher's variables differ between the two, so that it acted in between.
bool acted_between(const Launcher& launcher, const Environment& outer, const Environment& inner);
/// From the first launcher that gives a job-wide rank, whatever else it leaves out.
std::pair<std::optional<int>, std::optional<int>> world_rank_and_size(const Environment& environment);
/// The innermost, or null.
const Launcher* innermost_launcher(const Environment& environment, const Environment& outer);

}  // namespace tilebind
