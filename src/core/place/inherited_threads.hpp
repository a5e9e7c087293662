#pragma once

#include "tilebind/plan.hpp"

// What a thread count that a rank arrives with asks of its share.
namespace tilebind {

/// Empty unless the variable holds a count.
std::optional<int> thread_count_in(const Environment& environment, std::string_view name);
/// Schedulers set the thread count to all that the node or the job has, which was never meant for one of several ranks.
std::vector<int> whole_job_counts(const Node& node);
/// The inherited count that a share should grow to hold; 0 for none.
int threads_to_hold(const Node& node, const Environment& environment, const Request& request);

}  // namespace tilebind
