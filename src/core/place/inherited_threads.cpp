#include "place/inherited_threads.hpp"

#include "base/text.hpp"
#include "options/request.hpp"
#include "place/cores.hpp"

namespace tilebind {

std::optional<int> thread_count_in(const Environment& environment, std::string_view name) {
    // Further entries are for nested regions, which are off by default.
    const auto list = environment.get(name).value_or("");
    const auto count = whole_number(trim(list.substr(0, list.find(','))));
    return count > 0 ? count : std::nullopt;
}

std::vector<int> whole_job_counts(const Node& node) {
    return {node.cpus().size(), count_of(node.cores), node.allowed_cpus.size(), core_count(node, node.allowed_cpus)};
}

int threads_to_hold(const Node& node, const Environment& environment, const Request& request) {
    const auto inherited = thread_count_in(environment, "OMP_NUM_THREADS");
    if (!inherited || asks_for_thread_count(request) || holds(whole_job_counts(node), *inherited)) return 0;
    return *inherited;
}

}  // namespace tilebind
