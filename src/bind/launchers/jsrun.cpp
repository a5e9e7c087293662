// IBM's jsrun.
#include "launchers/launchers.hpp"

namespace tilebind {

const Launcher jsrun_launcher{
    .name = "jsrun",
    .rank = {.local = "JSM_NAMESPACE_LOCAL_RANK",
             .local_size = "JSM_NAMESPACE_LOCAL_SIZE",
             .world = "JSM_NAMESPACE_RANK",
             .world_size = "JSM_NAMESPACE_SIZE"},
    .processes = {.commands = {"jsrun"}},
    .pins = {.job_cpus = CpuRule::cgroup, .may_be_default = may_make_any_pin},
    .launch = {.id = {"PMIX_NAMESPACE"}},
};

}  // namespace tilebind
