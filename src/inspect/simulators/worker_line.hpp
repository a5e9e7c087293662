#pragma once

#include "launchers/launchers.hpp"
#include "simulators/launch_line.hpp"

// The command lines of launchers such as torchrun, which start workers on their own node and bind none of them.
namespace tilebind {

/// Flags are written with "-" where they may also have "_". Any that is not named takes a value, if one follows.
struct WorkerSyntax {
    const Launcher* launcher;
    Names commands;  ///< Also as modules after `python -m`.
    std::string_view subcommand = {};
    Names count_flags;
    std::string_view default_count;      ///< A number, "gpu" for one on each, or empty where a file tells.
    std::string_view divisor_flag = {};  ///< The number of nodes, if the count is the whole job's.
    Names switches;                      ///< Flags without a value.
    Names unpredicted_flags = {};        ///< Those that choose GPUs or CPUs.
};

struct WorkerLine {
    const Launcher* launcher = nullptr;
    std::string name;
    std::optional<int> count;    ///< Empty for one on each GPU.
    std::string unknown;         ///< Why the workers cannot be told, if so.
    std::size_t program_at = 0;  ///< The index of the script, or of the `-m` just before a module.
    std::string binding = {};    ///< The value of --numa-binding.
    bool runs_python = true;
    std::string_view module_flag = {};
    bool takes_module = true;  ///< A module can be put before its script.
};

/// Empty if the command is no such launcher.
std::optional<WorkerLine> read_worker_line(std::span<const Word> words);

}  // namespace tilebind
