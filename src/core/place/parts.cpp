#include "place/parts.hpp"

#include "base/lists.hpp"
#include "node/locality.hpp"
#include "place/home_cores.hpp"
#include "place/wider_cores.hpp"

namespace tilebind {
namespace {

/// The largest equal groups of which there is one for each job.
std::vector<DeviceSet> groups_for_jobs(const Node& node, const std::vector<DeviceSet>& units, int jobs) {
    for (int each = count_of(units) / jobs; each > 1; --each)
        if (auto groups = grouped_units(node, units, each); count_of(groups) >= jobs) return groups;
    return units;
}

}  // namespace

JobPart own_part(const Node& node, const std::vector<DeviceSet>& units, const CpuSet& cpus, const CpuSet& worker_cpus,
                 const Request& request) {
    const auto groups = groups_for_jobs(node, units, request.parts);
    const auto assigned = spread_ranks(node, groups, request.parts, cpus);
    const auto claims = claims_of(groups, assigned);
    auto shares = CoreDivider(node, cpus, claims).as_many_as_fit();
    if (was_given_cpus(node)) shares = over_all_cores(node, cpus, claims, std::move(shares));

    auto order = indices_below(request.parts);
    const auto first_cpu = [&](int job) { return node.cores[shares.cores[job].front()].cpus.first(); };
    if (request.order == Order::cpu) std::ranges::stable_sort(order, {}, first_cpu);
    const int own = order[request.part];
    const auto& group = groups[assigned[own]];

    JobPart part{units, cpus & cpus_of_cores(node, shares.cores[own]), worker_cpus, shares.shared};
    const auto [first, last] = std::equal_range(assigned.begin(), assigned.end(), assigned[own]);
    part.of_devices = {own - static_cast<int>(first - assigned.begin()), static_cast<int>(last - first)};
    if (!worker_cpus.empty())
        part.worker_cpus &= cpus_of_cores(node, CoreDivider(node, worker_cpus, claims).as_many_as_fit().cores[own]);
    if (group.devices.empty())
        part.device_sets.front().local = part.cpus;
    else
        std::erase_if(part.device_sets,
                      [&](const DeviceSet& unit) { return !holds(group.devices, unit.devices.front()); });
    return part;
}

}  // namespace tilebind
