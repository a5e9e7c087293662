#pragma once

#include <optional>
#include <string>

#include "tilebind/plan.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// Where a process stands in its job.
struct Rank {
    std::string launcher;  ///< Empty without one.
    int local = 0;
    int local_size = 1;  ///< Or `rank_per_device`, where the launcher does not tell.
    std::optional<int> world;
    std::optional<int> world_size;
};

/// `--rank` and `--ranks`.
struct RankOverride {
    std::optional<int> local;
    std::optional<int> local_size;
};

/// Reads one launcher's variables. `outer`, the environment of the launcher's own process, tells nested ones apart.
/// Throws at signs of several ranks that do not say which this one is.
Rank detect_rank(const Environment& environment, RankOverride given = {}, const Environment& outer = {});

}  // namespace tilebind
#pragma GCC visibility pop
