#pragma once

#include "predict/simulated_run.hpp"
#include "script/variables.hpp"

// The commands that stand between a launcher and the program, and bind a rank anew or start workers.
namespace tilebind {

/// What the first rank met, as far as the better line needs it.
struct Wrappers {
    /// Where `tilebind run` belongs: in front, or just before the program, behind a wrapper or a launcher of workers.
    enum class Place { front, behind_script, behind_launcher };

    std::vector<Word> variables;  ///< Those of `env`.
    bool has_gpu_script = false;
    bool has_binder = false;  ///< `tilebind run`, or a tool that would undo it.
    bool has_unread_script = false;
    bool has_only_utilities = false;  ///< A script was followed, and starts no program on any rank.
    bool lost_binder = false;         ///< `kept` lacks a script that seems to choose the GPU.
    std::vector<Word> kept;           ///< The command without the wrappers that bind.
    Place place = Place::front;
    std::vector<Word> program;  ///< From `place` on.
    std::string module_flag;    ///< With which a launcher of workers takes a Python module.
};

/// Applies NAME=VALUE, or unsets NAME. A value that is not known stays a mark.
void assign_variable(Environment& environment, const Word& word);
/// The first variable whose unknown value decides the GPUs that a process sees; empty if there is none.
std::string unknown_mask(const Environment& environment);

/// Passes the ranks through the wrappers of their programs. A rank that starts workers is replaced by them. `outer` is
/// the environment of the launcher's own process, and `variables` are the script's.
Wrappers run_wrappers(const Node& node, const Environment& outer, const LaunchLine& line,
                      const ShellVariables& variables, std::vector<StartingRank>& ranks, LineLayout& layout);

/// Sites set the hierarchy in modules, which are not read. A mask of CARD.TILE shows which one the line is written for.
void infer_hierarchy(const LaunchLine& line, Environment& environment, LineLayout& layout);

}  // namespace tilebind
