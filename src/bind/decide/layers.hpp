#pragma once

#include "decide/situation.hpp"

namespace tilebind {

/// The part of the node that `--part any` has found.
struct FarmPart {
    int number = 0;
    int count = 1;
    std::optional<int> slices;  ///< Per tile, where the parts are made of slices.
    bool is_free = true;        ///< A dry run takes the first where none is.
};

/// Lays the options of an earlier binding, the program, the launcher and the scheduler under those that were asked for.
/// Each keeps its source. A default that contradicts a later source, or a variable that the user set, gives way.
Options layered_options(const Situation& situation, const std::optional<FarmPart>& part = std::nullopt);

/// That of the launcher's programs, unless the options settle what a rank sees.
LocalRankUse local_rank_use(const Situation& situation, const Request& request);

}  // namespace tilebind
