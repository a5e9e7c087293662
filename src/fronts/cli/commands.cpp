#include "cli/commands.hpp"

#include "base/text.hpp"
#include "cli/audit.hpp"
#include "options/run_line.hpp"
#include "simulators/dialects.hpp"

namespace tilebind::cli {

std::vector<Command> commands() {
    static const auto dialect_names = joined(dialects(), "|", &Dialect::name);
    const Option rank{"rank", "R", "This rank's number on the node (default: from the launcher)"};
    const Option ranks{"ranks", "N", "The number of ranks on this node (default: from the launcher)", 'n'};
    const Option draw{"draw", "", "Draw the node, also when the output is no terminal"};
    const Option svg{"svg", "FILE", "Draw the node in this file"};
    const Option gpu_choice{"gpu-choice", "by-rank|reversed|blocks",
                            "How the program picks among the GPUs that it is shown; by-rank: rank r takes GPU r"};
    const Option opencl{"opencl", "cpu,gpu,first",
                        "Count in these OpenCL devices; first: before Level Zero, as DPC++ 2026 lists them"};
    const Option reserve{"reserve", "LIST", "Count the cores of these CPUs as reserved"};
    const Option timeout{"timeout", "SECONDS", "How long the drivers may take (default: 30)"};
    return {
        {run_syntax(), run_command},
        {{"tune",
          "-- COMMAND [ARGUMENT...]",
          "Run your job many times, with whatever that writes, and say which options of `run` make it fastest",
          {{"score", "PATTERN",
            "Score a run by the figure that this matches in its output, where higher is better (default: by its time)"},
           {"for", "SECONDS", "End each run after so long; it needs --score"},
           {"budget", "SECONDS", "Take no longer than this in all"},
           {"logs", "FOLDER", "Keep the program's output under this folder (default: the working one)"},
           {"quiet", "", "Show no progress", 'q'}},
          "tilebind tune -- mpiexec -n 4 tilebind run -- ./app short.in"},
         tune_command},
        {{"plan", "", "Show every rank's share of one node",
          with_request(
              {{"ranks", "N", "Ranks on the node (default: one for each device); also --ppn and --ntasks-per-node", 'n',
                "--ppn,--ntasks-per-node"},
               {"for", "slurm|pals|openmpi|shell", "Print the plan as that launcher's flags, or as a wrapper script"},
               draw,
               svg}),
          "tilebind plan --node aurora -n 12"},
         plan_command},
        {{"ls",
          "",
          "List the devices that a program would see here and now",
          {{"live", "", "Ask the real runtime"}, opencl, timeout},
          "ZE_AFFINITY_MASK=2,3 tilebind ls --node aurora"},
         ls_command},
        {{"name",
          "DEVICE",
          "Show one device under all its names, with the variables that isolate it",
          {opencl},
          "tilebind name --node aurora gpu2.1",
          "By any of its names"},
         name_command},
        {{"info",
          "DEVICE",
          "Show a device's hardware descriptors",
          {timeout},
          "tilebind info gpu0",
          "By any of its names"},
         info_command},
        {{"explain", "",
          "Say what each GPU variable in force does, what is wrong with it, and where each setting came from",
          with_request({}), "ZE_AFFINITY_MASK=0.1 tilebind explain --node aurora"},
         explain_command},
        {{"verify", "", "Compare the predicted GPUs with the real runtime's", {timeout}, "tilebind verify"},
         verify_command},
        {{"report",
          "",
          "Print one line on where this rank runs, for audit",
          {rank, ranks},
          "mpiexec -n 12 ./wrapper.sh tilebind report | tilebind audit"},
         report_command},
        {{"audit",
          "[FILE...]",
          "Judge a launch from its job script, its command line, its flags or its report lines",
          {{"command", "LINE",
            "A launch line or a whole job script, which is never run; - reads it from standard input"},
           {"launcher", dialect_names, "Whose flags these are (default: the one that they fit)"},
           {"slurm", "VERSION",
            "The release to predict, such as 24.11 (default: the surrounding job's, else the newest)"},
           gpu_choice,
           {"ranks", "N",
            "Ranks on the node; the launchers' -n, -N, --ppn and --ntasks-per-node count as they do there"},
           {"cpu-bind", "FORM", "As PALS or Slurm takes it. So are the other flags of PALS, Slurm and MPI launchers"},
           {"gpu-bind", "FORM", "Likewise: list:, map_gpu:, mask_gpu:, closest or none"},
           {"depth", "N", "Each rank gets the next N CPUs", 'd'},
           {"mem-bind", "LIST", "Likewise: list:, map_mem: or mask_mem:"},
           {"env", "NAME=VALUE", "A variable that the launcher sets; also Slurm's --export"},
           reserve,
           draw,
           svg},
          "tilebind audit --node aurora --command 'mpiexec -n 12 --ppn 12 --depth 8 ./app'",
          "A job script, or report lines (default: report lines from standard input)"},
         audit_command,
         sift_launcher_flags},
        {{"ps",
          "[PID...]",
          "Show where running processes are bound, and what is wrong with that",
          {gpu_choice, reserve, draw, svg, timeout},
          "tilebind ps --draw",
          "A launcher stands for its ranks (default: all of your ranks on this node)"},
         ps_command},
        {{"check",
          "",
          "Say whether this node is sound, with one line a fault",
          {{"against", "NODE", "Also find what it lacks beside this sound node: a snapshot, a model or hwloc XML"}},
          "tilebind check --against /etc/tilebind/sound.json"},
         check_command},
        {{"snapshot",
          "",
          "Save this node, for replay anywhere and for bug reports",
          {{"output", "FILE", "Write here, not to standard output", 'o'},
           {"live", "", "Add the UUIDs and links that only the drivers know"},
           timeout},
          "tilebind snapshot -o node.json"},
         snapshot_command},
        {{"manual", "", "Print the man page", {{"markdown", "", "As Markdown"}}, "tilebind manual | man -l -"},
         manual_command},
        {{"completion", "", "Print the bash completion script", {}, "source <(tilebind completion)"},
         completion_command},
    };
}

}  // namespace tilebind::cli
