#pragma once

#include <optional>
#include <vector>

#include "tilebind/node.hpp"

namespace tilebind {

/// Ranks that want cores near the same CPUs.
struct CoreClaim {
    CpuSet local;
    std::vector<int> ranks;
    std::vector<CpuSet> sides = {};  ///< If set, each rank's cores come from these parts of `local` in turn.
};

struct CoreShares {
    std::vector<std::vector<int>> cores;  ///< By rank: indices into Node::cores.
    bool shared = false;                  ///< There were too few for one each.
    bool far = false;                     ///< Some are not local to their rank's device.
    bool of_two_kinds = false;  ///< There are performance and efficiency cores, and every rank has as many of each.
    bool unlike = false;        ///< There are, and the ranks differ in them.
};

/// Divides the cores that have a usable CPU, so that every rank has as many, near its claim.
///
/// Claims on the same cores form a pool. Pools may overlap, so the smallest is served first. With two ranks that claim
/// cores 0-7 and one that claims 0-11, as many as fit is four: the two get 0-3 and 4-7, and the third gets 8-11.
/// Exactly five each needs three cores from elsewhere, which are the nearest that are free, and the result is `far`.
class CoreDivider {
  public:
    CoreDivider(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims);

    /// If not even one local core fits, one each: a far one before a shared one.
    [[nodiscard]] CoreShares as_many_as_fit() const;
    /// Goes beyond the local cores if it must. Empty if all are not enough.
    [[nodiscard]] std::optional<CoreShares> exactly(int each) const;
    /// The same, but as many ranks as possible get only local cores, and the others none.
    [[nodiscard]] std::optional<CoreShares> near_or_far(int each) const;
    /// Adds the nearest free cores to shares that have been divided, until each has so many. Empty if too few are free.
    [[nodiscard]] std::optional<CoreShares> extended(CoreShares shares, int each) const;

  private:
    enum class Reach { local, any };
    using Blocks = std::vector<std::vector<int>>;
    struct Pool {
        std::vector<int> cores;
        std::vector<int> ranks;
        bool in_turn = false;  // `cores` are in the order in which to take them.
    };

    [[nodiscard]] std::vector<int> usable_cores(const CpuSet& cpus) const;
    [[nodiscard]] std::vector<int> in_turn(const std::vector<CpuSet>& sides) const;
    [[nodiscard]] std::vector<std::pair<int, int>> by_distance(const CpuSet& local) const;
    [[nodiscard]] std::vector<int> nearest_cores(const CpuSet& local) const;
    [[nodiscard]] std::optional<CoreShares> divide(int each, Reach reach) const;
    [[nodiscard]] Blocks blocks_for(const Pool& pool, const std::vector<int>& free, int each) const;
    static void deal(const Pool& pool, Blocks blocks, std::vector<bool>& taken, CoreShares& shares);
    [[nodiscard]] bool top_up(int each, std::vector<bool>& taken, CoreShares& shares) const;
    [[nodiscard]] CoreShares one_each() const;

    const Node& node_;
    const CpuSet& usable_;
    std::vector<int> core_of_cpu_;
    std::vector<int> numa_of_core_;
    std::vector<Pool> pools_;  // Smallest first, so that a wide claim does not starve a narrow one inside it.
    int ranks_ = 0;
    bool far_ = false;
};

/// As `CoreDivider` does, `each` to a rank or else as many as fit, and alike in their kinds where that can be.
std::optional<CoreShares> divide_cores(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims,
                                       std::optional<int> each);
/// The number of cores that have one of these CPUs.
int core_count(const Node& node, const CpuSet& cpus);

}  // namespace tilebind
