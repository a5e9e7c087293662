#pragma once

#include "plan/layout.hpp"

namespace tilebind {

/// Schedulers set the thread count to all that the node or the job has, which was never meant for one of several ranks.
std::vector<int> whole_job_counts(const Node& node);
/// The inherited count that a share should grow to hold; 0 for none.
int threads_to_hold(const Node& node, const Environment& environment, const Request& request);

/// Records how many threads the share has if no count is written.
void count_inherited_threads(const Environment& environment, Share& share);

struct PoolSize {
    std::string_view variable;
    int threads = 0;
};
/// The greatest count in any library's variable.
std::optional<PoolSize> largest_pool(const Environment& environment);

/// Sizes the thread pools of each share, or of `only`.
void give_thread_counts(const Node& node, const Environment& environment, const Request& request, const Layout& layout,
                        std::optional<int> only, Plan& plan);
/// Likewise sets OpenMP's places, and drops inherited places that lie outside.
void give_thread_places(const Node& node, const Environment& environment, const Request& request, const Layout& layout,
                        std::optional<int> only, Plan& plan);

}  // namespace tilebind
