#include "plan/seating.hpp"

#include <map>

#include "base/text.hpp"
#include "plan/matching.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// Where some ranks have to share devices anyway, none is left idle for the sake of whole bundles.
std::vector<Bundle> bundles_to_spread(const Node& node, const Group& group, const Request& request, Notes& notes) {
    auto bundles = choices_of(node, group, request);
    const int each = request.gpus_per_rank.value_or(1);
    const int devices = count_of(group.singles);
    const int ranks = count_of(group.ranks);
    const auto is_other_vendor = [&](const Bundle& single) {
        return node.card(single.leaves[0]).vendor != node.card(group.singles[0].leaves[0]).vendor;
    };
    if (each <= 1 || !group.has_gpus() || ranks <= count_of(bundles) || devices % each == 0 ||
        std::any_of(group.singles.begin(), group.singles.end(), is_other_vendor))
        return bundles;
    notes.push_back(fmt::format(
        "{} with {} devices each need more than the {} here, so some are shared{}", counted(ranks, "rank"), each,
        devices, ranks <= devices ? fmt::format("; --gpus-per-rank {} shares none", devices / ranks) : ""));
    return overlapping_bundles(group.singles, each, ranks);
}

void seat_evenly(const Node& node, const Request& request, int index, Layout& layout) {
    const auto& group = layout.groups[index];
    auto bundles =
        group.own.devices.empty() ? bundles_to_spread(node, group, request, layout.notes) : std::vector{group.own};
    for (const int bundle : spread_ranks(node, bundles, count_of(group.ranks), group.cpus))
        layout.seats.push_back({index, count_of(layout.bundles) + bundle});
    std::move(bundles.begin(), bundles.end(), std::back_inserter(layout.bundles));
}

/// For groups that have devices in common. Loads come first, then nearness to the group's CPUs, then spreading.
void seat_together(const Node& node, const Request& request, const std::vector<int>& groups, Layout& layout) {
    std::vector<Bundle> bundles;
    std::vector<Suitor> suitors;
    CpuSet cpus;
    for (const int index : groups) {
        const auto& group = layout.groups[index];
        auto& suitor = suitors.emplace_back(Suitor{count_of(group.ranks), {}});
        cpus |= group.cpus;
        for (auto& choice : choices_of(node, group, request)) {
            const auto known = std::find_if(bundles.begin(), bundles.end(), [&](const Bundle& other) {
                return other.devices == choice.devices && other.leaves == choice.leaves;
            });
            suitor.costs[static_cast<int>(known - bundles.begin())] = node.distance(group.cpus, choice.local);
            if (known == bundles.end()) bundles.push_back(std::move(choice));
        }
    }
    const auto matched = match(suitors, spreading_order(node, bundles, cpus));
    for (std::size_t i = 0; i < groups.size(); ++i)
        for (const int bundle : matched[i]) layout.seats.push_back({groups[i], count_of(layout.bundles) + bundle});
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
    std::map<DeviceId, int> holders;
    if (layout.groups.size() > 1)
        for (const auto& group : layout.groups)
            for (const auto leaf : group.granted) holders[leaf] += group.own.devices.empty() ? 1 : 0;
    layout.seats.reserve(layout.groups.front().ranks.size());
    std::vector<int> entangled;
    for (int index = 0; index < count_of(layout.groups); ++index) {
        const auto& group = layout.groups[index];
        const auto is_contested = [&](DeviceId leaf) { return holders.contains(leaf) && holders[leaf] > 1; };
        if (group.own.devices.empty() && std::any_of(group.granted.begin(), group.granted.end(), is_contested))
            entangled.push_back(index);
        else
            seat_evenly(node, request, index, layout);
    }
    if (!entangled.empty()) seat_together(node, request, entangled, layout);
    return layout;
}

}  // namespace tilebind
