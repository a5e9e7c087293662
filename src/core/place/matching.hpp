#pragma once

#include <map>
#include <vector>

namespace tilebind {

/// Some ranks that can each take one of the same places.
struct Demand {
    int ranks = 0;
    std::map<int, int> costs;  ///< By place.
};

/// By demand: a place for each of its ranks, ascending. Loads are as even as they can be. Among such answers the sum of
/// costs is least, and then the places come early in `preferred`, which lists them all.
std::vector<std::vector<int>> match(const std::vector<Demand>& demands, const std::vector<int>& preferred);

}  // namespace tilebind
