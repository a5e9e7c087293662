#pragma once

#include "decide/observation.hpp"

// In its first run, `tilebind tune` asks each rank which options would change its share.
namespace tilebind {

/// One rank's answer. Two fingerprints are equal just if the program would find the same CPUs, GPUs, threads and
/// memory.
struct SurveyAnswer {
    std::string host;
    int world_size = 0;  ///< 0 if it is not known.
    std::string by_default = {};
    std::vector<std::string> by_option = {};  ///< In the survey's order; `cannot_be_met` for one that would be refused.
};

inline constexpr std::string_view cannot_be_met = "-";

/// The share that the rank would get for a changed call. It throws for one that cannot be met.
using WhatIf = std::function<Assignment(const Call&)>;

/// If the call is part of a survey, leaves this rank's answer in the trial's folder. A rank that cannot write there, as
/// in a container, prints it, since the tuner reads the program's output too. Without `what_if` no option changes
/// anything.
void answer_survey(const Node& node, const Call& call, const Assignment& assignment, const WhatIf& what_if = {});

/// Empty if the line holds no answer. A launcher may have put a label before it.
std::optional<SurveyAnswer> parse_survey_answer(std::string_view line);

}  // namespace tilebind
