#pragma once

#include "predict/job_script.hpp"
#include "predict/line_verdict.hpp"

namespace tilebind {

/// Programs that a script starts in the background, with no `wait` between them, are in effect the ranks of one launch.
/// Gives the first of them the verdict on all, and marks those of the others. `verdicts` go by `launches`.
void judge_side_by_side(const Node& node, const std::vector<FoundLaunch>& launches, std::span<LineVerdict> verdicts);

}  // namespace tilebind
