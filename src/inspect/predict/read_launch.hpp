#pragma once

#include "predict/job_script.hpp"

namespace tilebind {

/// A launch as read by each launcher that it fits best, or by `dialect`.
std::vector<LaunchLine> read_launch(const Node& node, const FoundLaunch& found, const Dialect* dialect);
/// The same for flags without a line.
std::vector<LaunchLine> typed_launch(const std::vector<Flag>& flags, const Dialect* dialect);

/// That of a program which a script starts itself: one process, on all CPUs that the job has.
extern const Dialect no_launcher;

}  // namespace tilebind
