#pragma once

#include <map>

#include "decide/rank_state.hpp"
#include "plan/layout.hpp"

namespace tilebind {

/// Start and length, on one scale for a node's devices. Two parts that would get in each other's way overlap on it,
/// whatever the masks and sizes of their farms.
using Extents = std::vector<std::pair<long long, long long>>;
/// All extents end before this.
inline constexpr long long end_of_extents = 1LL << 40;

/// The parts among which `--part any` chooses.
class JobSlots {
  public:
    /// There are none if the option is a default that cannot be met.
    explicit JobSlots(const RankState& state);

    [[nodiscard]] int count() const { return request_.any_part ? request_.parts : 0; }
    [[nodiscard]] JobSlot slot(int number) const { return {number, count(), request_.slices}; }
    const Extents& extents_of(int number);

  private:
    void count_parts();
    [[nodiscard]] Group group() const;

    const RankState& state_;
    Request request_;
    std::map<int, Extents> known_;
};

}  // namespace tilebind
