#pragma once

#include "script/saved_scripts.hpp"
#include "simulators/dialects.hpp"
#include "tilebind/audit.hpp"

namespace tilebind {

/// A launch that has not run: a job script or a line of one, launchers' flags, or a line with flags that amend it.
struct LineQuestion {
    std::optional<std::string> script;
    std::vector<Flag> flags;
    const Dialect* dialect = nullptr;  ///< Null for the one that the flags fit.
    std::optional<GpuChoice> choice;
    SavedScripts::Reader read_beside = {};  ///< For a script that is a file.
};

struct LineVerdict : JobVerdict {
    std::string launcher;  ///< Several, joined by "or", if the flags do not tell them apart.
    std::string better;    ///< A statement that mends the findings; empty if none is known to be safe.
    std::string replaced;  ///< The statement that `better` stands for.
    std::string advice;    ///< In words, where there is no such statement.
    int line = 0;          ///< In the script; 0 if the text holds nothing else.
    std::string command;   ///< The launch, expanded unless that could show a value of the caller's.
};

struct ScriptVerdict {
    std::vector<LineVerdict> launches;  ///< At least one. One of which nothing is known has no ranks.
    std::vector<std::string> notes;     ///< Those that concern no single launch.
};

/// The verdicts are on the job's first node. Runs nothing.
ScriptVerdict audit_script(const Node& node, const Environment& environment, const LineQuestion& question);

}  // namespace tilebind
