#pragma once

#include "predict/batch_job.hpp"
#include "predict/modules.hpp"
#include "script/shell.hpp"

// Finds the launches of a job script.
namespace tilebind {

/// A launcher's line, or that of a program which the script starts itself.
struct FoundLaunch {
    ShellCommand command;
    std::shared_ptr<const ShellVariables> variables;  ///< The script's, at that command.
    std::shared_ptr<const BatchJob> job;
    LoadedModules modules;                      ///< Those that were loaded before it.
    bool sources_unread_file = false;           ///< Before it.
    bool is_whole_text = false;                 ///< The text holds nothing else.
    std::string key = {};                       ///< Launches of one script that have the same get the same verdict.
    std::vector<const Dialect*> dialects = {};  ///< Unless empty, those that its launcher is known to be among.
};

struct JobScript {
    std::string text;                   ///< As it was parsed.
    std::vector<FoundLaunch> launches;  ///< Of the equal rounds of a loop, the first.
    std::vector<std::string> notes;
    std::optional<std::pair<int, std::string>> sourced;  ///< The line and the name of the last file that was not read.
    std::set<int> unread_lines;                          ///< Those of launches past the limits on their number.
    /// The commands that also run in a way for which `launches` has none.
    std::set<const CommandSource*> partly_found;
};

/// `variables` are those that the script starts with. What they point to must outlive the result.
JobScript read_job_script(const Node& node, const Environment& environment, std::string_view text,
                          ShellVariables variables);
/// The launch that another command would be in the place of this one.
FoundLaunch in_place_of(const Node& node, const FoundLaunch& launch, const std::string& command);

/// Whether the words start a launcher, be its lines predicted or not.
bool starts_launcher(std::span<const Word> words);
/// Whether they start with a path or a known name.
bool names_program(std::span<const Word> words);
/// Whether they start a common tool or one of tilebind's own questions, and no program of the job.
bool starts_utility(std::span<const Word> words);

}  // namespace tilebind
