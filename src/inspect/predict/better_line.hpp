#pragma once

#include "predict/side_by_side.hpp"

// A change is offered as a line to paste only where a prediction of that line shows that it mends and does no harm.
namespace tilebind {

struct BetterLine {
    std::string text;      ///< Empty if there is none.
    std::string replaced;  ///< The statement that it stands for.
    std::string advice;    ///< The change in words, where one is known but no line can be given.
    std::vector<std::string> notes;
    bool guesses_gpu_choice = false;
};

/// A script as it was judged.
struct JudgedScript {
    const JobScript& script;
    std::string_view typed;  ///< Its text before it was tidied up.
    const std::vector<JudgedLaunch>& launches;
    const std::vector<LaunchGroup>& groups;
    bool is_in_job = false;  ///< The audit itself runs inside a job.
};

/// For the first launch of this group, which has findings.
BetterLine better_line(LaunchJudge& judge, const JudgedScript& all, const LaunchGroup& group);

}  // namespace tilebind
