#include "tilebind/plan.hpp"

#include "base/text.hpp"
#include "plan/defaults.hpp"
#include "plan/shares.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/names.hpp"

namespace tilebind {
namespace {

void validate_for_plan(const Request& request) {
    validate(request);
    if (request.any_part) refuse("--part any is settled only as a task starts; plan one part with --part I/N");
}

/// A caller's grants as leaves of the node, within `--gpus`.
std::vector<Grant> checked_grants(const Node& node, const View& inherited, std::vector<Grant> grants,
                                  const Request& request) {
    if (grants.empty() || grants.size() > limits::ranks_per_node)
        refuse("there are {} grants; give one for each of 1 to {} ranks", grants.size(), limits::ranks_per_node);
    const auto listed = request.gpus ? resolve_list(node, inherited, *request.gpus) : std::vector<DeviceId>{};
    for (int rank = 0; rank < count_of(grants); ++rank) {
        auto& grant = grants[rank];
        if (!grant.cpus.intersects(node.allowed_cpus))
            refuse("the grant of rank {} has CPUs {}; give some of {}", rank, shown(grant.cpus.list()),
                   node.allowed_cpus.list());
        grant.cpus &= node.allowed_cpus;
        std::vector<DeviceId> leaves;
        for (const auto device : grant.devices) {
            if (!node.has(device))
                refuse("the grant of rank {} has {}, which this node lacks; `tilebind ls` shows its devices", rank,
                       device.name());
            for (const auto leaf : node.leaves(device))
                if (!request.gpus || std::ranges::any_of(listed, [&](DeviceId one) { return one.contains(leaf); }))
                    leaves.push_back(leaf);
        }
        if (leaves.empty() && !grant.devices.empty())
            refuse("--gpus {} leaves rank {} none of its devices; list one of them", shown(request.gpus.value_or("")),
                   rank);
        sort_unique(leaves);
        grant.devices = std::move(leaves);
    }
    return grants;
}

}  // namespace

Plan plan(const Node& node, const Environment& environment, const Request& request) {
    if (!request.defaults.empty())
        return plan_with_defaults(options_of(request), environment,
                                  [&](const Request& met) { return plan(node, environment, met); });
    validate_for_plan(request);
    const auto inherited = view(node, environment);
    const auto placement = place_in_common(node, environment, inherited, with_kept_gpus(request, inherited));
    return shares_of(placement, environment, inherited);
}

Plan plan(const Node& node, const Environment& environment, const std::vector<Grant>& grants, const Request& request) {
    if (!request.defaults.empty())
        return plan_with_defaults(options_of(request), environment,
                                  [&](const Request& met) { return plan(node, environment, grants, met); });
    validate_for_plan(request);
    const auto inherited = view(node, environment);
    const auto for_each = std::make_shared<Request>(request);
    for_each->ranks = count_of(grants);
    if (request.keep_gpus) for_each->nic = request.nics.has_value();
    const auto checked = checked_grants(node, inherited, grants, request);
    const auto placement = place_by_grants(node, environment, inherited, checked, Requests(grants.size(), for_each));
    return shares_of(placement, environment, inherited);
}

}  // namespace tilebind
