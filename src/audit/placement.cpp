#include "base/text.hpp"
#include "node/device_names.hpp"
#include "tilebind/audit.hpp"
#include "view/runtimes.hpp"

namespace tilebind {

Placement placement_under(const Node& node, const Environment& environment) {
    Placement placement;
    const auto seen = view(node, environment);
    if (seen.devices_known) placement.visible = visible_leaves(seen);
    placement.roots = count_of(seen.devices);
    const auto listed = [&](const char* name) {
        return parse_device_names(node, environment.get(name).value_or("")).value_or(std::vector<DeviceId>{});
    };
    placement.assigned = listed(variable::assigned_devices);
    // A later mask can have overruled what tilebind assigned.
    if (std::any_of(placement.assigned.begin(), placement.assigned.end(),
                    [&](DeviceId id) { return find_device(seen, id) == nullptr; }))
        placement.assigned.clear();
    if (!placement.assigned.empty()) placement.job_devices = listed(variable::job_devices);
    for (const auto leaf : node.leaves())
        if (node.access(leaf) == Access::denied) placement.denied.push_back(leaf);
    // The oneAPI setup script exports the last two for everyone.
    for (const auto& [name, value] : environment.all())
        if (name.starts_with("CCL_") && name != "CCL_ROOT" && !name.starts_with("CCL_CONFIGURATION"))
            placement.uses_oneccl = true;
    placement.nic = environment.get(variable::assigned_nic).value_or("");
    return placement;
}

std::vector<Placement> placements_of(const Node& node, const Environment& environment, const Plan& plan) {
    std::vector<Placement> placements;
    for (const auto& share : plan.ranks) {
        auto& placement = placements.emplace_back(placement_under(node, environment.with(share.env)));
        placement.rank = share.rank;
        if (!share.keep_cpus) placement.cpus = share.cpus | share.ccl_cpus;
        if (share.binds_memory()) placement.bound_memory = share.memory;
    }
    return placements;
}

}  // namespace tilebind
