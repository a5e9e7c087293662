#pragma once

#include "predict/predicted_ranks.hpp"

namespace tilebind {

/// A launch as it was judged.
struct JudgedLaunch {
    const LaunchLine& line;
    const FoundLaunch& found;
    const Prediction& prediction;
    const Verdict& verdict;
    std::optional<GpuChoice> choice;
};

struct BetterLine {
    std::string text;  ///< Empty if there is no place for `tilebind run` in the line.
    std::vector<std::string> notes;
};

/// The line with its binding left to `tilebind run`, and options that keep its program working. With `more_cores`, it
/// also asks for the cores that go with its GPUs.
BetterLine better_line(const Node& node, const JudgedLaunch& launch, bool more_cores);

}  // namespace tilebind
