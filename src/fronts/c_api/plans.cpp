#include "c_api/plans.hpp"

#include <span>

#include "c_api/request.hpp"
#include "c_api/status.hpp"
#include "gather/node_plan.hpp"
#include "node/device_names.hpp"
#include "plan/defaults.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/probe.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

namespace {

tilebind_plan* new_plan(const char* node, const tilebind_request* request, int ranks,
                        const std::optional<std::vector<GrantLists>>& grants) {
    const auto environment = Environment::current();
    return with_settings(request, environment, [&](const Settings& settings) {
        auto wanted = options_of(settings);
        wanted.request.ranks = ranks;
        const auto made = plan_node(load_node(node_source(node, settings), environment), environment, wanted, grants);
        return new tilebind_plan{std::vector<tilebind_share>(made.ranks.begin(), made.ranks.end()), made.notes};
    });
}

const char* borrow(const tilebind_share* share, const std::string tilebind_share::*text) {
    return share != nullptr ? (share->*text).c_str() : nullptr;
}

}  // namespace

tilebind_share::tilebind_share(const Share& share)
    : devices(joined_names(share.devices)),
      cpus(share.cpus.list()),
      ccl_cpus(share.ccl_cpus.list()),
      memory(share.memory.list()),
      memory_policy(name_of(share.memory_policy)),
      nics(fmt::format("{}", fmt::join(share.nics, ","))),
      variables(assignments_of(share.env)),
      unset(share.unset) {
    assignment.share = share;
}

tilebind_share::tilebind_share(const Assignment& assigned) : tilebind_share(assigned.share) {
    assignment = assigned;
    const auto binding = resolve(assigned);
    variables = assignments_of(binding.set);
    unset = binding.unset;
}

std::vector<std::string> c_api::notes_of(const Assignment& assignment, const Settings& settings) {
    auto notes = settings.quiet() ? std::vector<std::string>{} : assignment.notes;
    if (settings.request().verbose) notes.push_back(describe(assignment));
    return notes;
}

tilebind_status tilebind_plan_create(const char* node, const tilebind_request* request, int ranks,
                                     tilebind_plan** plan) {
    return produce(plan, [&] { return new_plan(node, request, ranks, std::nullopt); });
}

tilebind_status tilebind_plan_from_grants(const char* node, const tilebind_request* request,
                                          const tilebind_grant* grants, int ranks, tilebind_plan** plan) {
    return produce(plan, [&] {
        if (ranks < 1 || ranks > limits::ranks_per_node)
            refuse("the number of grants cannot be {}; give a number from 1 to {}", ranks, limits::ranks_per_node);
        const auto list = [](const char* text) {
            return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
        };
        std::vector<GrantLists> each;
        for (const auto& grant : std::span(&required(grants, "array of grants"), ranks))
            each.push_back({list(grant.devices), list(grant.cpus), list(grant.pinned)});
        return new_plan(node, request, ranks, each);
    });
}

int tilebind_plan_size(const tilebind_plan* plan) { return plan != nullptr ? count_of(plan->shares) : -1; }
const tilebind_share* tilebind_plan_share(const tilebind_plan* plan, int index) {
    return plan != nullptr ? item_at(plan->shares, index) : nullptr;
}
const char* tilebind_plan_note(const tilebind_plan* plan, int index) {
    return plan != nullptr ? text_at(plan->notes, index) : nullptr;
}

int tilebind_share_rank(const tilebind_share* share) { return share != nullptr ? share->assignment.share.rank : -1; }
const char* tilebind_share_devices(const tilebind_share* share) { return borrow(share, &tilebind_share::devices); }
const char* tilebind_share_cpus(const tilebind_share* share) { return borrow(share, &tilebind_share::cpus); }
const char* tilebind_share_ccl_cpus(const tilebind_share* share) { return borrow(share, &tilebind_share::ccl_cpus); }
const char* tilebind_share_memory(const tilebind_share* share) { return borrow(share, &tilebind_share::memory); }
const char* tilebind_share_memory_policy(const tilebind_share* share) {
    return borrow(share, &tilebind_share::memory_policy);
}
const char* tilebind_share_nic(const tilebind_share* share) {
    return share != nullptr ? share->assignment.share.nic.c_str() : nullptr;
}
const char* tilebind_share_nics(const tilebind_share* share) { return borrow(share, &tilebind_share::nics); }
const char* tilebind_share_variable(const tilebind_share* share, int index) {
    return share != nullptr ? text_at(share->variables, index) : nullptr;
}
const char* tilebind_share_unset_variable(const tilebind_share* share, int index) {
    return share != nullptr ? text_at(share->unset, index) : nullptr;
}

void tilebind_plan_free(tilebind_plan* plan) { delete plan; }
