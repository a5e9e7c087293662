#pragma once

#include <vector>

namespace tilebind {

/// A smaller gain is not worth an option.
inline constexpr double least_gain = 1.03;

enum class Comparison { faster, not_faster, undecided };

/// Judges a challenger against a reference, from equally many fresh speeds of each. Call it after each pair of runs.
///
/// It is Student's t-test on the logarithms, since noise grows with the time. It decides after five pairs at the
/// latest. The limits are set so that all its looks together call an equal challenger faster about 3 times in 100.
Comparison compare_speeds(const std::vector<double>& challenger, const std::vector<double>& reference);

}  // namespace tilebind
