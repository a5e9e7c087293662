#include "plan/seating.hpp"

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

void seat_evenly(const Node& node, const Request& request, int index, Layout& layout) {
    const auto& group = layout.groups[index];
    auto bundles = choices_of(node, group, request);
    for (const int bundle : spread_ranks(node, bundles, count_of(group.ranks), group.cpus))
        layout.seats.push_back({index, count_of(layout.bundles) + bundle});
    std::move(bundles.begin(), bundles.end(), std::back_inserter(layout.bundles));
}

}  // namespace

std::vector<Bundle> choices_of(const Node& node, const Group& group, const Request& request) {
    if (!group.has_gpus()) return group.singles;
    const int each = request.gpus_per_rank == all_gpus ? count_of(group.singles) : request.gpus_per_rank.value_or(1);
    auto bundles = grouped_bundles(node, group.singles, each);
    if (bundles.empty())
        refuse("--gpus-per-rank {} is more than this job has of one vendor, among {}; ask for fewer, or for all", each,
               counted(group.singles.size(), "device"));
    if (group.ranks.size() * bundles.front().leaves.size() > limits::assignments)
        refuse("{} ranks with {} devices each is past the limit of {} in all; lower --gpus-per-rank",
               group.ranks.size(), bundles.front().leaves.size(), limits::assignments);
    return bundles;
}

Layout with_seats(const Node& node, const Request& request, Layout layout) {
    for (int group = 0; group < count_of(layout.groups); ++group) seat_evenly(node, request, group, layout);
    return layout;
}

}  // namespace tilebind
