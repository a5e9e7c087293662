#pragma once

#include "predict/job_script.hpp"
#include "predict/wrappers.hpp"
#include "programs/programs.hpp"
#include "tilebind/audit.hpp"

namespace tilebind {

struct Prediction {
    LineLayout layout;
    Wrappers wrappers;  ///< Of the line's first program.
    std::vector<Placement> placements;
    ProgramTraits program;                   ///< The first rank's.
    std::vector<std::string> program_words;  ///< Likewise.
    std::vector<DeviceId> job_gpus;          ///< Those that the job holds, if it has not all of the node's.
};

/// The ranks of the first node, as the launcher, the variables and the wrappers of a line leave them.
/// `found` is null for flags without a line.
Prediction predict(const Node& node, Environment environment, const LaunchLine& line, const FoundLaunch* found,
                   std::optional<GpuChoice> choice);

}  // namespace tilebind
