#include "tilebind/plan.hpp"

#include "base/text.hpp"
#include "plan/gpu_choice.hpp"
#include "plan/grant.hpp"
#include "plan/one_rank.hpp"
#include "plan/shares.hpp"
#include "plan/stages.hpp"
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
    validate_for_plan(request);
    const auto inherited = view(node, environment);
    return plan_in_common(node, environment, inherited, with_kept_gpus(request, inherited), {}, {}, std::nullopt);
}

Plan plan(const Node& node, const Environment& environment, const std::vector<Grant>& grants, const Request& request) {
    validate_for_plan(request);
    const auto inherited = view(node, environment);
    auto counted_request = request;
    if (request.keep_gpus) counted_request.nic = request.nics.has_value();
    counted_request.ranks = count_of(grants);
    return plan_from_grants(node, environment, inherited, checked_grants(node, inherited, grants, request),
                            Requests(grants.size(), &counted_request), std::nullopt);
}

Plan plan_in_common(const Node& node, const Environment& environment, const View& inherited, const Request& request,
                    const GpuRule& rule, const CommonPins& pins, std::optional<int> rank) {
    auto granted = common_grant(node, environment, inherited, request);
    if (request.keep_gpus && granted.groups.front().has_gpus()) {
        const auto grants = chosen_grants(node, inherited, request, rule);
        auto notes = std::move(granted.notes);
        granted = separate_grants(node, environment, inherited, grants, Requests(grants.size(), &request));
        granted.notes = std::move(notes);
    }
    if (!pins.own.empty()) granted.pins.assign(concatenated(granted.groups, &Group::ranks).size(), pins.own);
    granted.pinned_cores = pins.all_cores;
    auto layout = laid_out(node, inherited, std::move(granted));
    const auto slot = rank < count_of(layout.slots) ? rank : std::nullopt;
    return plan_of(node, environment, inherited, request, std::move(layout), {slot});
}

Plan plan_from_grants(const Node& node, const Environment& environment, const View& inherited,
                      const std::vector<Grant>& grants, const Requests& requests, std::optional<int> rank) {
    const auto job = with_cpus_of(node, grants);
    return plan_of(job, environment, inherited, *requests[rank.value_or(0)],
                   laid_out_within(job, environment, inherited, grants, requests), {rank});
}

}  // namespace tilebind
