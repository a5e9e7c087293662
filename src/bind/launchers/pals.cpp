// HPE's PALS.
#include "launchers/launchers.hpp"

namespace tilebind {

const Launcher pals_launcher{
    .name = "PALS",
    .rank = {.local = "PALS_LOCAL_RANKID",
             .local_size = "PALS_LOCAL_SIZE",
             .world = "PALS_RANKID",
             .world_size = "PMI_SIZE",
             .confirm = Confirm::unless_in_slurm_step,
             .signs = {"PALS_APID"},
             .size_rule = SizeRule::or_per_device,
             .other_size = "PMI_LOCAL_SIZE"},
    .processes = {.commands = {"aprun"}, .daemons = {"palsd"}},
    .pins = {.job_cpus = CpuRule::cgroup, .may_be_default = may_make_any_pin},
    .launch = {.id = {"PALS_APID"}},
    .programs = {.hides_several = true},
};

const Launcher pals_pmi_launcher{
    .name = "PALS",
    .rank = {.local = "PMI_LOCAL_RANK",
             .local_size = "PMI_LOCAL_SIZE",
             .world = "PMI_RANK",
             .world_size = "PMI_SIZE",
             .confirm = Confirm::unless_in_slurm_step,
             .signs = {"PALS_APID"}},
    .processes = {.daemons = {"palsd"}},
    .pins = {.job_cpus = CpuRule::cgroup, .may_be_default = may_make_any_pin},
    .launch = {.id = {"PALS_APID"}},
    .programs = {.hides_several = true},
};

}  // namespace tilebind
