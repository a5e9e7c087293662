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
    LoadedModules modules;             ///< Those that were loaded before it.
    bool sources_unread_file = false;  ///< Before it.
    bool is_whole_text = false;        ///< The text holds nothing else.
};

inline constexpr std::string_view unread_files_note =
    "modules and sourced files are not read; add any GPU variable that they set";

struct JobScript {
    std::vector<FoundLaunch> launches;
    std::vector<std::string> notes;
    std::optional<std::pair<int, std::string>> sourced;  ///< The line and the name of the last file that was not read.
    std::optional<int> unread_line;                      ///< That of the first launch past the limit on their number.
};

/// `saved` may be null, and must outlive the result.
JobScript read_job_script(const Node& node, const Environment& environment, std::string_view text, SavedScripts* saved);
/// The launch that another line would be in the place of this one.
FoundLaunch in_place_of(const Node& node, const FoundLaunch& launch, const std::string& line);

/// Whether the words start a launcher, be its lines predicted or not.
bool starts_launcher(std::span<const Word> words);
/// Whether they start with a path or a known name.
bool names_program(std::span<const Word> words);
/// Whether they start a common tool or one of tilebind's own questions, and no program of the job.
bool starts_utility(std::span<const Word> words);

}  // namespace tilebind
