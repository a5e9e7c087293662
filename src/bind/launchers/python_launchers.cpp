// The launchers of Python's training and workflow frameworks.
#include "launchers/launchers.hpp"

namespace tilebind {

const Launcher torchrun_launcher{
    .name = "torchrun",
    .rank = {.local = "LOCAL_RANK",
             .local_size = "LOCAL_WORLD_SIZE",
             .world = "RANK",
             .world_size = "WORLD_SIZE",
             .confirm = Confirm::by_sign,
             .signs = {"TORCHELASTIC_RUN_ID"},
             .rule = RankRule::maybe_virtual,
             .node_count = "GROUP_WORLD_SIZE"},
    .processes = {.commands = {"torchrun", "accelerate", "torch.distributed.run", "torch.distributed.launch"},
                  .prefixes = {"pt_elastic", "torchrun", "python"}},
    .launch = {.details = {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"}},
    .programs = {.get_one_thread = true, .select_local_rank = LocalRankUse::often},
};

const Launcher deepspeed_launcher{
    .name = "DeepSpeed",
    .rank = {.local = "LOCAL_RANK",
             .local_size = "LOCAL_SIZE",
             .world = "RANK",
             .world_size = "WORLD_SIZE",
             .confirm = Confirm::by_sign,
             .signs = {"CROSS_RANK"}},
    .processes = {.commands = {"deepspeed", "ds", "deepspeed.launcher.launch"}, .prefixes = {"python"}},
    .launch = {.details = {"MASTER_PORT"}},
    .programs = {.select_local_rank = LocalRankUse::always},
};

const Launcher horovod_launcher{
    .name = "Horovod",
    .rank = {.local = "HOROVOD_LOCAL_RANK",
             .local_size = "HOROVOD_LOCAL_SIZE",
             .world = "HOROVOD_RANK",
             .world_size = "HOROVOD_SIZE"},
    .processes = {.commands = {"horovodrun"}, .prefixes = {"horovodrun"}},
    .launch = {.id = {"HOROVOD_GLOO_RENDEZVOUS_ADDR", "HOROVOD_GLOO_RENDEZVOUS_PORT"}},
    .programs = {.select_local_rank = LocalRankUse::always},
};

const Launcher parsl_launcher{
    .name = "Parsl",
    .rank = {.local = "PARSL_WORKER_RANK", .local_size = "PARSL_WORKER_COUNT"},
    .processes = {.prefixes = {"python", "process_worker"}},
    .pins = {.job_cpus = CpuRule::pin},
    .launch = {.starts_together = false},
};

// A script that sets torchrun's variables by hand. It may give each rank its CPUs for good.
const Launcher script_launcher{
    .name = "a script",
    .rank = {.local = "LOCAL_RANK",
             .local_size = "LOCAL_WORLD_SIZE",
             .world = "RANK",
             .world_size = "WORLD_SIZE",
             .confirm = Confirm::by_default},
    .pins = {.job_cpus = CpuRule::pin},
    .launch = {.details = {"MASTER_PORT"}},
};

}  // namespace tilebind
