#pragma once

#include "place/placement.hpp"
#include "plan/recipient.hpp"

namespace tilebind {

/// Records how many threads the share has if no count is written.
void count_inherited_threads(const Environment& environment, Share& share);

struct PoolSize {
    std::string_view variable;
    int threads = 0;
};
/// The greatest count in any library's variable.
std::optional<PoolSize> largest_pool(const Environment& environment);

/// Sizes the thread pools of the recipient's shares.
void give_thread_counts(const JobPlacement& placement, const Environment& environment, const Recipient& recipient,
                        Plan& plan);
/// Likewise sets OpenMP's places, and drops inherited places that lie outside.
void give_thread_places(const JobPlacement& placement, const Environment& environment, const Recipient& recipient,
                        Plan& plan);

}  // namespace tilebind
