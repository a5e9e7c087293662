// Hydra, as MPICH, Intel MPI and MVAPICH ship it.
#include "launchers/launchers.hpp"
#include "tilebind/error.hpp"

namespace tilebind {
namespace {

constexpr std::array<Sign, 5> hydras_lists{{{"HYDRA_USER_PROVIDED_BINDING"},
                                            {"I_MPI_PIN_PROCESSOR_LIST"},
                                            {"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"},
                                            {"I_MPI_PIN_DOMAIN", Sign::Test::contains, "["}}};

/// Only Intel's Hydra pins unasked, and it tells each rank where.
bool is_intels_pin(const Launch& launch) try {
    const auto told = launch.variables.get("I_MPI_PIN_INFO");
    return told && (CpuSet::parse(*told) & launch.cgroup) == launch.pinned;
} catch (const Error&) {
    return true;
}

}  // namespace

const Launcher hydra_launcher{
    .name = "Hydra",
    .rank = {.local = "MPI_LOCALRANKID",
             .local_size = "MPI_LOCALNRANKS",
             .world = "PMI_RANK",
             .world_size = "PMI_SIZE"},
    .processes = {.commands = {"mpiexec", "mpirun"},
                  .daemons = {"hydra_pmi_proxy", "pmi_proxy"},
                  .node_commands = {"hydra_bstrap_proxy"}},
    .pins = {.may_be_default = is_intels_pin, .flag = "-bind-to", .list_signs = hydras_lists},
    .programs = {.hides_several = true},
};

const Launcher mvapich2_launcher{
    .name = "MVAPICH",
    .rank = {.local = "MV2_COMM_WORLD_LOCAL_RANK",
             .local_size = "MV2_COMM_WORLD_LOCAL_SIZE",
             .world = "MV2_COMM_WORLD_RANK",
             .world_size = "MV2_COMM_WORLD_SIZE"},
    .processes = {.commands = {"mpirun_rsh"}, .daemons = {"mpispawn", "hydra_pmi_proxy"}},
    .pins = {.may_be_default = is_intels_pin, .flag = "-bind-to", .list_signs = hydras_lists},
    .programs = {.hides_several = true},
};

const Launcher mvapich_launcher{
    .name = "MVAPICH",
    .rank = {.local = "MVP_COMM_WORLD_LOCAL_RANK",
             .local_size = "MVP_COMM_WORLD_LOCAL_SIZE",
             .world = "MVP_COMM_WORLD_RANK",
             .world_size = "MVP_COMM_WORLD_SIZE"},
    .processes = {.daemons = {"mpispawn", "hydra_pmi_proxy"}},
    .pins = {.may_be_default = is_intels_pin, .flag = "-bind-to", .list_signs = hydras_lists},
    .programs = {.hides_several = true},
};

}  // namespace tilebind
