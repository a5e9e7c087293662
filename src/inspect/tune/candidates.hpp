#pragma once

#include <string>
#include <vector>
#include "gather/survey.hpp"

namespace tilebind {

/// An option of `run` that makes some programs faster.
struct Candidate {
    std::string_view option;  ///< As "smt" or "num-threads=1".
    std::string_view choice;  ///< Candidates for the same choice exclude each other.
};

using Candidates = std::vector<const Candidate*>;

/// The launcher alone, which is tried whatever the survey says.
extern const Candidate launcher_alone;

/// Those that most often gain come first, since a budget may cut the rest.
Candidates all_candidates();

/// Of `all_candidates`, those that every rank can meet, and that give some rank a share which neither the default nor
/// an earlier candidate gives it.
Candidates worth_trying(const std::vector<SurveyAnswer>& answers);

bool can_go_together(const Candidates& candidates);
std::vector<std::string> options_in(const Candidates& candidates);
/// As they are typed: "--num-threads 1 --smt".
std::string typed_text(const Candidates& candidates);

}  // namespace tilebind
