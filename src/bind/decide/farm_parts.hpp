#pragma once

#include <map>
#include "decide/layers.hpp"
#include "place/layout.hpp"

namespace tilebind {

/// A range of bytes in a farm's lock file, which is empty: only the locks count.
struct Extent {
    long long start = 0;
    long long length = 0;
    auto operator<=>(const Extent&) const = default;
};
using Extents = std::vector<Extent>;

/// The extents of all parts end before this offset.
inline constexpr long long end_of_extents = 1LL << 40;

/// The parts among which `--part any` chooses.
///
/// Every tile and every CPU of the node has a fixed range in the file, and a part's extents are the ranges of what it
/// uses. So two parts overlap there just if they would get in each other's way, whatever the masks and sizes of their
/// farms. A task that takes gpu0.1 locks the second tile's range, which keeps out a task that wants the whole of gpu0.
/// Four tasks that share a tile each lock a quarter of its range.
class FarmParts {
  public:
    explicit FarmParts(const Situation& situation);

    /// 0 if the option is a default that cannot be met.
    [[nodiscard]] int count() const { return request_.any_part ? request_.parts : 0; }
    [[nodiscard]] FarmPart part(int number) const { return {number, count(), request_.slices}; }
    const Extents& extents_of(int number);

  private:
    const Situation& situation_;
    Request request_;
    std::map<int, Extents> known_;
};

}  // namespace tilebind
