#pragma once

#include "predict/simulated_run.hpp"
#include "script/shell.hpp"

// A wrapper script whose text is at hand, as one rank would run it.
namespace tilebind {

struct ScriptEffect {
    std::vector<Word> exports;  ///< NAME=VALUE, or NAME to unset it.
    std::vector<Word> program;  ///< None if it starts only utilities.
    bool is_clear = true;       ///< False if it starts several programs that it binds differently.
};

/// `variables` are those of the job's script at the launch.
ScriptEffect follow_rank_script(const Node& node, const ScriptCall& call, const ShellVariables& variables,
                                const LaunchLine& line, const LineLayout& layout, const StartingRank& rank);

}  // namespace tilebind
