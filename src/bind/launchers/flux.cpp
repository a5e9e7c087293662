// Flux: its variables, the flags of `flux run`, and what its plugin needs to know.
#include "launchers/flux_job.hpp"
#include "launchers/schedulers.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

const Table<FlagRow> flux_flags{
    {Meaning::ranks, 1, {"n", "ntasks"}},
    {Meaning::nodes, 1, {"N", "nodes"}},
    {Meaning::per_node, 1, {"tasks-per-node"}},
    {Meaning::cpus_per_rank, 1, {"c", "cores-per-task"}},
    {Meaning::gpus_per_rank, 1, {"g", "gpus-per-task"}},
    {Meaning::gpus_per_node, 1, {"gpus-per-node"}},
    {Meaning::exclusive, 0, {"x", "exclusive"}},
    {Meaning::other_launch, 1, {"cores", "tasks-per-core"}},
    {Meaning::variable, 1, {"env"}},
    {Meaning::setting, 1, {"o", "setopt", "S", "setattr"}},
    {Meaning::unrelated, 1, {"q",          "queue",    "t",          "time-limit", "B",          "bank",
                             "job-name",   "input",    "output",     "error",      "cwd",        "urgency",
                             "dependency", "requires", "begin-time", "signal",     "env-remove", "env-file",
                             "rlimit",     "taskmap",  "flags",      "add-file"}},
    {Meaning::unrelated,
     0,
     {"l", "label-io", "u", "unbuffered", "v", "verbose", "quiet", "debug", "dry-run", "wait", "watch"}},
};

const Table<SettingRow> flux_settings{
    {Meaning::cpu_bind, {"cpu-affinity"}},
    {Meaning::gpu_bind, {"gpu-affinity"}},
    {Meaning::hint, {"mpibind"}},
    {Meaning::other_gpus, {"gpumode"}},  // It has the node's GPUs partitioned anew.
    {Meaning::other_launch, {"initrc", "userrc"}},
};

}  // namespace

const FlagSyntax flux_syntax{.flags = flux_flags, .settings = flux_settings, .is_getopt = true};

const Launcher flux_launcher{
    .name = "Flux",
    .rank = {.local = "FLUX_TASK_LOCAL_ID",
             .world = "FLUX_TASK_RANK",
             .world_size = "FLUX_JOB_SIZE",
             .size_rule = SizeRule::even_share,
             .node_count = "FLUX_JOB_NNODES",
             .size_advice = "'{{node.ntasks}}', which Flux fills in",
             .ask = ask_flux},
    .processes = {.commands = {"flux"}, .daemons = {"flux-shell"}, .node_commands = {"flux", "flux-broker"}},
    .gpus = {.none_asked = {variable::cuda_mask, Sign::Test::contains, "-1"}, .flags = "-g N or -x"},
    .launch = {.id = {"FLUX_JOB_ID"}, .details = {"FLUX_URI"}},
};

const Scheduler flux_scheduler{
    .launcher = &flux_launcher,
    .syntax = &flux_syntax,
    .flag = "-o tilebind=",
    .site_file = "the plugin's conf",
    .node_number = launcher_answer::node,
    .grants_gpus = [](const Environment& environment,
                      const FileReader&) { return !flux_launcher.gpus.none_asked.shows_in(environment); },
    .near_cores_advice = "ask for whole nodes with -N and -x, since the job holds no core beside that GPU",
};

}  // namespace tilebind
