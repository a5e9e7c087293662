#pragma once

#include "predict/job_script.hpp"

namespace tilebind {

/// A launch as read by each launcher that it fits best, or by `dialect`. Where a flag that is not known may or may not
/// take a value, it is read both ways.
std::vector<LaunchLine> read_launch(const Node& node, const FoundLaunch& found, const Dialect* dialect);
/// The same for flags without a line.
std::vector<LaunchLine> typed_launch(const std::vector<Flag>& flags, const Dialect* dialect);
/// A script has one mpiexec, so the flags of all its launches tell whose that is. Narrows their `dialects` to suit.
void agree_on_launchers(const Node& node, std::span<FoundLaunch> launches);
/// The words from the program on; all of them without a launcher. Empty where that depends on a flag that is not known.
std::span<const Word> behind_launcher(std::span<const Word> words);

/// That of a program which a script starts itself: one process, on all CPUs that the job has.
extern const Dialect no_launcher;

}  // namespace tilebind
