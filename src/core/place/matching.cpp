// A minimum-cost semi-matching, by successive shortest paths: each rank in turn takes a place, and may move earlier
// ones.
#include "place/matching.hpp"

#include <limits>
#include <tuple>

#include "base/lists.hpp"

namespace tilebind {
namespace {

constexpr int unreachable = std::numeric_limits<int>::max();

/// The cheapest way to put one more rank on a place: a rank of `demand` comes from place `from`, or is the new one.
struct Step {
    int cost = unreachable;
    int demand = -1;
    int from = -1;
};

using Holdings = std::vector<std::map<int, int>>;  // By demand and place: how many ranks.

std::vector<Step> cheapest_steps(const std::vector<Demand>& demands, const Holdings& held, int arriving, int places) {
    std::vector<Step> steps(places);
    for (const auto& [place, cost] : demands[arriving].costs) steps[place] = {cost, arriving, -1};
    for (bool changed = true; std::exchange(changed, false);)
        for (int demand = 0; demand < count_of(demands); ++demand)
            for (const auto& [from, ranks] : held[demand]) {
                if (ranks == 0 || steps[from].cost == unreachable) continue;
                const int freed = steps[from].cost - demands[demand].costs.at(from);
                for (const auto& [place, cost] : demands[demand].costs) {
                    if (freed + cost >= steps[place].cost) continue;
                    steps[place] = {freed + cost, demand, from};
                    changed = true;
                }
            }
    return steps;
}

}  // namespace

std::vector<std::vector<int>> match(const std::vector<Demand>& demands, const std::vector<int>& preferred) {
    Holdings held(demands.size());
    std::vector<int> load(preferred.size());
    for (int arriving = 0; arriving < count_of(demands); ++arriving)
        for (int rank = 0; rank < demands[arriving].ranks; ++rank) {
            const auto steps = cheapest_steps(demands, held, arriving, count_of(preferred));
            const auto price = [&](int place) {
                return std::tuple(steps[place].cost == unreachable, load[place], steps[place].cost);
            };
            int place = std::ranges::min(preferred, {}, price);
            ++load[place];
            for (; place >= 0; place = steps[place].from) {
                auto& own = held[steps[place].demand];
                ++own[place];
                if (steps[place].from >= 0) --own[steps[place].from];
            }
        }
    std::vector<std::vector<int>> places(demands.size());
    for (std::size_t demand = 0; demand < demands.size(); ++demand)
        for (const auto& [place, ranks] : held[demand]) places[demand].insert(places[demand].end(), ranks, place);
    return places;
}

}  // namespace tilebind
