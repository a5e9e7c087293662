#pragma once

#include <optional>
#include <vector>

#include "tilebind/node.hpp"

namespace tilebind {

/// Ranks that want cores near the same CPUs.
struct CoreClaim {
    CpuSet local;
    std::vector<int> ranks;
};

struct CoreShares {
    std::vector<std::vector<int>> cores;  ///< By rank: indices into Node::cores.
    bool shared = false;                  ///< There were too few for one each.
    bool far = false;                     ///< Some are not local to their rank's device.
};

/// Divides the cores that have a usable CPU, equally: `each` to a rank or as many as fit.
class CoreDivider {
  public:
    CoreDivider(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims);

    /// One core each, shared where it must be, if not even one fits.
    [[nodiscard]] CoreShares as_many_as_fit() const;
    /// Goes beyond the local cores if it must, but not beyond their sockets. Empty if that is not enough.
    [[nodiscard]] std::optional<CoreShares> exactly(int each) const;

  private:
    struct Pool {
        std::vector<int> cores;
        std::vector<int> ranks;
    };

    [[nodiscard]] std::vector<int> usable_cores(const CpuSet& cpus) const;
    [[nodiscard]] std::vector<std::pair<int, int>> by_distance(const CpuSet& local) const;
    [[nodiscard]] std::optional<CoreShares> divide(int each, bool top_up) const;
    [[nodiscard]] bool take_within_domains(const Pool& pool, const std::vector<int>& free, int each,
                                           CoreShares& shares) const;
    [[nodiscard]] bool top_up(int each, std::vector<bool>& taken, CoreShares& shares) const;
    [[nodiscard]] CoreShares share_cores() const;

    const Node& node_;
    const CpuSet& usable_;
    std::vector<int> core_of_cpu_;
    std::vector<int> numa_of_core_;
    std::vector<Pool> pools_;  // Smallest first, so that a wide claim does not starve a narrow one inside it.
    int ranks_ = 0;
    bool far_ = false;
};

}  // namespace tilebind
