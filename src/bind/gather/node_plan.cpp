#include "gather/node_plan.hpp"

#include "tilebind/launch.hpp"
#include "tilebind/names.hpp"

namespace tilebind {
namespace {

Grant grant_from(const GrantLists& lists, const Node& node, const View& seen) {
    Grant grant{{}, lists.cpus ? CpuSet::parse(*lists.cpus, "cpus") : node.allowed_cpus};
    if (!lists.devices)
        grant.devices = node.without_integrated(visible_leaves(seen));
    else if (!lists.devices->empty())
        grant.devices = resolve_list(node, seen, *lists.devices);
    if (lists.pinned) grant.pinned = CpuSet::parse(*lists.pinned, "pinned");
    grant.own_devices = lists.devices.has_value();
    return grant;
}

}  // namespace

Plan plan_node(const Node& node, const Environment& environment, const Options& asked,
               const std::optional<std::vector<GrantLists>>& grants) {
    const auto job = within_this_job(node, Environment::current());
    std::vector<Grant> each;
    if (grants) {
        const auto seen = view(job, environment);
        for (const auto& lists : *grants) each.push_back(grant_from(lists, job, seen));
    }
    return plan_with_defaults(asked, environment, [&](const Request& tried) {
        return grants ? plan(job, environment, each, tried) : plan(job, environment, tried);
    });
}

}  // namespace tilebind
