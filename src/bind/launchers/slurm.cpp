// Slurm: its variables, the flags of srun, and what its plugin needs to know.
#include "base/text.hpp"
#include "launchers/schedulers.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

const Table<FlagRow> slurm_flags{
    {Meaning::ranks, 1, {"n", "ntasks"}},
    {Meaning::nodes, 1, {"N", "nodes"}},
    {Meaning::per_node, 1, {"ntasks-per-node", "tasks-per-node"}},
    {Meaning::per_socket, 1, {"ntasks-per-socket"}},
    {Meaning::per_gpu, 1, {"ntasks-per-gpu", "ntasks-per-tres"}},
    {Meaning::cpus_per_rank, 1, {"c", "cpus-per-task"}},
    {Meaning::cpus_per_gpu, 1, {"cpus-per-gpu"}},
    {Meaning::threads_per_core, 1, {"threads-per-core"}},
    {Meaning::hint, 1, {"hint"}},
    {Meaning::exact, 0, {"exact"}},
    {Meaning::exclusive, 0, {"exclusive"}},
    {Meaning::oversubscribe, 0, {"O", "overcommit"}},
    {Meaning::gpus, 1, {"G", "gpus"}},
    {Meaning::gpus_per_node, 1, {"gpus-per-node"}},
    {Meaning::gres, 1, {"gres"}},
    {Meaning::gpus_per_rank, 1, {"gpus-per-task"}},
    {Meaning::cpu_bind, 1, {"cpu-bind", "cpu_bind"}},
    {Meaning::distribution, 1, {"m", "distribution"}},
    {Meaning::gpu_bind, 1, {"gpu-bind"}},
    {Meaning::mem_bind, 1, {"mem-bind", "mem_bind"}},
    {Meaning::other_cpus,
     1,
     {"B", "extra-node-info", "S", "core-spec", "thread-spec", "cores-per-socket", "sockets-per-node",
      "ntasks-per-core"}},
    {Meaning::other_gpus, 1, {"accel-bind", "gpus-per-socket", "tres-bind"}},
    {Meaning::other_launch, 1, {"tres-per-task", "task-prolog", "mpibind"}},
    {Meaning::other_launch, 0, {"multi-prog"}},
    {Meaning::variables, 1, {"export"}},
    {Meaning::interactive, 0, {"pty", "interactive"}},
    // Those of the container plugins pyxis and Shifter.
    {Meaning::unrelated,
     1,
     {"container-env", "container-image", "container-mounts", "container-name", "container-save", "container-unshare",
      "container-workdir", "image", "module", "volume"}},
    {Meaning::unrelated,
     0,
     {"container-entrypoint", "container-entrypoint-log", "container-mount-home", "container-readonly",
      "container-remap-root", "container-writable", "no-container-entrypoint", "no-container-mount-home",
      "no-container-remap-root"}},
    {Meaning::unrelated,
     1,
     {"A",
      "account",
      "acctg-freq",
      "b",
      "begin",
      "bb",
      "bbf",
      "bcast-exclude",
      "C",
      "constraint",
      "cluster-constraint",
      "M",
      "clusters",
      "comment",
      "container",
      "container-id",
      "cpu-freq",
      "D",
      "chdir",
      "d",
      "dependency",
      "deadline",
      "delay-boot",
      "e",
      "error",
      "epilog",
      "x",
      "exclude",
      "F",
      "nodefile",
      "w",
      "nodelist",
      "gid",
      "gpu-freq",
      "gres-flags",
      "het-group",
      "i",
      "input",
      "J",
      "job-name",
      "jobid",
      "L",
      "licenses",
      "mail-type",
      "mail-user",
      "mcs-label",
      "mem",
      "mem-per-cpu",
      "mem-per-gpu",
      "mincpus",
      "mpi",
      "msg-timeout",
      "network",
      "o",
      "output",
      "open-mode",
      "p",
      "partition",
      "power",
      "prefer",
      "priority",
      "profile",
      "prolog",
      "q",
      "qos",
      "r",
      "relative",
      "reservation",
      "signal",
      "slurmd-debug",
      "switches",
      "T",
      "threads",
      "t",
      "time",
      "time-min",
      "task-epilog",
      "tmp",
      "uid",
      "W",
      "wait",
      "wckey",
      "environment",
      "uenv",
      "view"}},
    {Meaning::unrelated,
     0,
     {"bcast",
      "compress",
      "contiguous",
      "E",
      "preserve-env",
      "H",
      "hold",
      "I",
      "immediate",
      "K",
      "kill-on-bad-exit",
      "k",
      "no-kill",
      "l",
      "label",
      "nice",
      "overlap",
      "s",
      "oversubscribe",
      "propagate",
      "tilebind",
      "Q",
      "quiet",
      "quit-on-interrupt",
      "reboot",
      "resv-ports",
      "send-libs",
      "spread-job",
      "test-only",
      "u",
      "unbuffered",
      "use-min-nodes",
      "v",
      "verbose",
      "whole",
      "X",
      "disable-status",
      "Z",
      "no-allocate"}},
};

const Table<SettingRow> slurm_settings{
    {Meaning::ranks, {"SLURM_NTASKS"}},
    {Meaning::nodes, {"SLURM_NNODES", "SLURM_JOB_NUM_NODES"}},
    {Meaning::per_node, {"SLURM_NTASKS_PER_NODE"}},
    {Meaning::cpus_per_rank, {"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK"}},
    {Meaning::threads_per_core, {"SLURM_THREADS_PER_CORE"}},
    {Meaning::hint, {"SLURM_HINT"}},
    {Meaning::gpus_per_rank, {"SLURM_GPUS_PER_TASK"}},
    {Meaning::cpu_bind, {"SLURM_CPU_BIND"}},
    {Meaning::distribution, {"SLURM_DISTRIBUTION"}},
    {Meaning::gpu_bind, {"SLURM_GPU_BIND"}},
    {Meaning::mem_bind, {"SLURM_MEM_BIND"}},
};

/// The CPUs of the node's first tasks, one set for each entry of the list that Slurm tells every task.
std::vector<CpuSet> task_cpus(const Environment& environment, int tasks) {
    // The type may start with a unit, as in "cores,map_cpu:".
    const auto type = environment.get("SLURM_CPU_BIND_TYPE").value_or("");
    const bool masks = has_text(type, "mask_cpu");
    std::vector<CpuSet> sets;
    if (!masks && !has_text(type, "map_cpu")) return sets;
    for (const auto entry : split_nonempty(environment.get("SLURM_CPU_BIND_LIST").value_or(""), ',')) {
        if (tasks <= 0) break;
        const auto star = entry.find('*');
        const auto value = entry.substr(0, star);
        tasks -= star == std::string_view::npos ? 1 : whole_number(entry.substr(star + 1)).value_or(1);
        const auto number = masks ? std::nullopt : leading_number(value, value.starts_with("0x") ? 16 : 10);
        sets.push_back(masks ? CpuSet::parse_mask(value, "SLURM_CPU_BIND_LIST")
                             : CpuSet::parse(number ? std::to_string(*number) : value, "SLURM_CPU_BIND_LIST"));
    }
    return sets;
}

/// These matter where Slurm confines a job by affinity alone.
std::optional<CpuSet> step_cpus(const Launch& launch, int tasks) {
    const auto cpus = union_of(task_cpus(launch.variables, tasks));
    return cpus.empty() ? std::nullopt : std::optional(cpus);
}

bool is_slurms_pin(const Launch& launch) {
    return std::ranges::any_of(task_cpus(launch.variables, limits::ranks_per_node),
                               [&](const CpuSet& own) { return (own & launch.cgroup) == launch.pinned; });
}

/// Whether slurm.conf, or a file that it includes, lists GPUs among the resources. One that cannot be read may.
bool may_manage_gpus(const std::string& path, const FileReader& read, int depth = 0) {
    constexpr int deepest = 4;
    const auto text = depth < deepest ? read(path) : "";
    const auto lines = split(text, '\n');
    return text.empty() || std::ranges::any_of(lines, [&](std::string_view whole) {
               const auto line = trim(whole.substr(0, whole.find('#')));
               if (!lower(line).starts_with("include "))
                   return lower(line).starts_with("grestypes") && lower(line).find("gpu") != std::string::npos;
               const std::string file(trim(line.substr(line.find(' '))));
               return may_manage_gpus(file.starts_with('/') ? file : path.substr(0, path.rfind('/') + 1) + file, read,
                                      depth + 1);
           });
}

/// Where Slurm does not hand out GPUs, a job has those of its nodes.
bool slurm_grants_gpus(const Environment& environment, const FileReader& read) {
    return !environment.get("SLURM_STEP_GPUS").value_or("").empty() ||
           Sign{"SLURM_SHARDS_ON_NODE"}.shows_in(environment) ||
           !may_manage_gpus(std::string(environment.get("SLURM_CONF").value_or("")), read);
}

}  // namespace

const FlagSyntax slurm_syntax{.flags = slurm_flags, .settings = slurm_settings, .is_getopt = true};

const Launcher slurm_launcher{
    .name = "Slurm",
    .rank = {.local = "SLURM_LOCALID",
             .local_size = "SLURM_STEP_TASKS_PER_NODE",
             .world = "SLURM_PROCID",
             .world_size = "SLURM_STEP_NUM_TASKS",
             .confirm = Confirm::in_step,
             .signs = {"SLURM_STEP_ID", "SLURM_STEPID"},
             .size_rule = SizeRule::list_by_node,
             .node_number = "SLURM_NODEID",
             // In a heterogeneous step the list of sizes is sorted by host, and the nodes' numbers are not.
             .local_members = "SLURM_GTIDS"},
    .processes = {.commands = {"srun"},
                  .daemons = {"slurmstepd"},
                  .script_titles = {".batch]", ".extern]", ".interactive]"}},
    .pins = {.job_cpus = CpuRule::cgroup,
             .listed_cpus = step_cpus,
             .may_be_default = is_slurms_pin,
             .list_signs = {{{"SLURM_CPU_BIND_TYPE", Sign::Test::contains, "_ldom"}}}},
    .gpus = {.differ_by_rank = {"SLURMD_TRES_BIND", Sign::Test::lacks, "none"},
             .are_own = {"SLURMD_TRES_BIND", Sign::Test::contains, "per_task"},
             .job_count = "SLURM_GPUS_ON_NODE"},
    .launch = {.id = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
               .details = {"SLURM_RESTART_COUNT", "SLURMD_NODENAME", "SLURM_NODEID"}},
};

const Scheduler slurm_scheduler{
    .launcher = &slurm_launcher,
    .syntax = &slurm_syntax,
    .flag = "--tilebind=",
    .site_file = "plugstack.conf",
    .node_number = "SLURM_NODEID",
    .grants_gpus = slurm_grants_gpus,
    .near_cores_advice = "ask for the cores beside the GPUs with --gres-flags=enforce-binding, or for whole nodes",
};

}  // namespace tilebind
