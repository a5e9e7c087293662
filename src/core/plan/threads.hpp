#pragma once

#include "plan/layout.hpp"

namespace tilebind {

/// Schedulers set the thread count to all that the node or the job has, which was never meant for one of several ranks.
std::vector<int> whole_job_counts(const Node& node);
/// Sizes the thread pools of each share, or of `only`.
void give_thread_counts(const Node& node, const Environment& environment, const Request& request, const Layout& layout,
                        std::optional<int> only, Plan& plan);
/// Likewise sets OpenMP's places, and drops inherited places that lie outside.
void give_thread_places(const Node& node, const Environment& environment, const Request& request, const Layout& layout,
                        std::optional<int> only, Plan& plan);

}  // namespace tilebind
