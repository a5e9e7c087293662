#pragma once

#include "tune/tune.hpp"

namespace tilebind {

/// One line on the run in progress, or on how it went.
std::string progress_line(const TuneProgress& progress, bool is_timed);
/// A row for each trial, the fastest first, and the options to add. `bar` is what the bars are drawn with.
std::string tuning_table(const TuneOutcome& outcome, bool is_timed, std::string_view bar);
std::string tuning_json(const TuneOutcome& outcome);

}  // namespace tilebind
