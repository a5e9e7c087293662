#pragma once

#include "predict/simulated_run.hpp"
#include "script/variables.hpp"

// The commands that stand between a launcher and the program, and bind a rank anew or start workers.
namespace tilebind {

/// What the first rank met, as far as the better line needs it. A place is that of a word of the launch.
struct Wrappers {
    /// Where `tilebind run` belongs: in front, or just before the program, behind a wrapper or a launcher of workers.
    enum class Place { front, behind_script, behind_launcher };

    std::vector<Word> variables;                  ///< Those of an `env` in front.
    std::vector<std::vector<int>> pinning_tools;  ///< The places of each `taskset` and `numactl`.
    std::optional<int> gpu_script;                ///< The place of a site's script.
    bool has_binder = false;                      ///< `tilebind run`, or a tool that would undo it.
    bool follows_script = false;
    std::string unread_script;      ///< The name of one that may bind.
    bool may_hide_program = false;  ///< The program may be a wrapper, by its first argument.
    bool enters_container = false;
    bool has_only_utilities = false;  ///< A script was followed, and starts no program on any rank.
    Place place = Place::front;
    std::optional<int> front;   ///< The place of the first word behind the wrappers that only bind or set variables.
    std::vector<Word> program;  ///< From `place` on.
    std::optional<int> program_place;  ///< Set if words can be put before the program, among those of the launch.
    std::string module_flag;           ///< With which a launcher of workers takes a Python module.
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
