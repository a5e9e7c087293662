#pragma once

#include "predict/launch_verdict.hpp"
#include "script/statement_edit.hpp"

// The ways to change a launch that may mend it. Whether one does is for better_line.hpp to show.
namespace tilebind {

struct LineChange {
    std::optional<int> cpus;  ///< A new count for each task.
    std::string binder;       ///< `tilebind run` with its options, or `-m tilebind.torch`. Empty for none.
    bool opens_gpus = false;  ///< What hands out the GPUs goes too, and not only what pins the CPUs.
};

/// Whether nothing that would start behind `tilebind run` may bind the rank anew.
bool takes_binder(const Wrappers& wrappers);
/// The smallest first. `verdict` is that on the launch, or on its group.
std::vector<LineChange> changes_for(const Node& node, const Judgement& launch, const Verdict& verdict,
                                    std::optional<GpuChoice> choice);

struct ChangedLine {
    StatementEdit edit;
    std::vector<std::string> dropped;  ///< The names of the flags, variables and wrappers that go.
    std::string flags;                 ///< Those that are added.
    std::string binder;
};

/// Empty if the command's text has no place for the change.
std::optional<ChangedLine> changed_line(std::string_view script, const ShellCommand& command, const Judgement& launch,
                                        const Verdict& verdict, const LineChange& change);

}  // namespace tilebind
