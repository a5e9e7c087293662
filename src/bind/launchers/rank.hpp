#pragma once

#include "launchers/launchers.hpp"

// What launchers' variables say of a rank.
namespace tilebind {

inline constexpr std::string_view pass_the_rank =
    "pass --rank R --ranks N, this rank's number on the node and their count there";

std::optional<int> number_from(const Environment& environment, std::string_view name);
/// Those that started this process or one of its ancestors.
std::vector<const Launcher*> launchers_in(const Environment& environment);
/// The first of `present` whose variables differ between the two, so that it acted in between; or null.
const Launcher* acted_between(const std::vector<const Launcher*>& present, const Environment& outer,
                              const Environment& inner);
/// From the first launcher that gives a job-wide rank, whatever else it leaves out.
std::pair<std::optional<int>, std::optional<int>> world_rank_and_size(const Environment& environment);
/// As `detect_rank`, for a launcher that is known already; null for none.
Rank rank_under(const Launcher* launcher, const Environment& environment, RankOverride given);

}  // namespace tilebind
