// Open MPI 4 and 5.
#include "launchers/launchers.hpp"

namespace tilebind {
namespace {

/// Release 4 tells each rank whether it was bound. For the rest there is only the line, on the node where it was typed.
bool may_be_open_mpis_pin(const Launch& launch) {
    const auto& variables = launch.variables;
    if (variables.has("OMPI_MCA_orte_app_num") && !variables.has("OMPI_MCA_orte_bound_at_launch")) return false;
    return !launch.starter || !launch.starter->mentions({"-bind-to=none", "taskset=", "hwloc-bind=", "physcpubind",
                                                         "cpunodebind", "numactl=-c", "numactl=-n"});
}

}  // namespace

const Launcher open_mpi_launcher{
    .name = "Open MPI",
    .rank = {.local = "OMPI_COMM_WORLD_LOCAL_RANK",
             .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE",
             .world = "OMPI_COMM_WORLD_RANK",
             .world_size = "OMPI_COMM_WORLD_SIZE"},
    .processes = {.commands = {"mpirun", "mpiexec", "orterun", "prterun", "prun"},
                  .daemons = {"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun", "orted", "prterun",
                              "prted", "prte"}},
    .pins = {.may_be_default = may_be_open_mpis_pin,
             .list_signs = {{{"OMPI_MCA_hwloc_base_cpu_set"},
                             {"OMPI_MCA_hwloc_base_cpu_list"},
                             {"OMPI_MCA_orte_rankfile"},
                             {"OMPI_MCA_rmaps_rank_file_path"},
                             {"PRTE_MCA_hwloc_default_cpu_list"}}},
             .list_words = {"-cpu-set", "-cpu-list", "pe-list", "rankfile"}},
    .launch = {.details = {"PMIX_NAMESPACE"}},
    .programs = {.several = {"OMPI_NUM_APP_CTX", Sign::Test::is_above_one}},
};

}  // namespace tilebind
