#pragma once

#include "audit/layout.hpp"
#include "tilebind/settings.hpp"

namespace tilebind {

/// What stands between the launcher and the program.
struct Wrappers {
    std::vector<Word> variables;  ///< Those of `env`.
    bool has_gpu_script = false;
    std::optional<std::vector<Setting>> tilebind;  ///< The options of `tilebind run`.
    std::vector<Word> kept;                        ///< The command without the wrappers that bind.
};

struct Prediction {
    LineLayout layout;
    Wrappers wrappers;  ///< Of the line's first program.
    std::vector<Placement> placements;
    std::vector<std::string> not_judged;
};

/// The ranks of the first node, as the launcher, the variables and the wrappers of a line leave them.
Prediction predict(const Node& node, const Environment& inherited, const LaunchLine& line,
                   std::optional<GpuChoice> choice);

}  // namespace tilebind
