#include "decide/method.hpp"

#include "base/lists.hpp"
#include "decide/job.hpp"
#include "decide/marks.hpp"
#include "options/request.hpp"
#include "options/setting_syntax.hpp"
#include "plan/home_cores.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Whether the caller has said that every rank has this one's grant.
bool is_declared_common(const RankState& state) {
    return state.asked.request.grant == GrantScope::job ||
           (state.launch().rank_is_typed && !state.observation.has_communicator);
}

/// Whether other ranks may have been told to choose GPUs or cores otherwise than this one.
bool may_have_other_requests(const RankState& state) {
    const auto& launch = state.launch();
    if (launch.launcher == nullptr || !launch.launcher->programs.hides_several) return shows_several_programs(state);
    // Variables alone, as in a trial by hand, are no launch whose other ranks could come.
    const auto& starter = launch.starter;
    if ((!starter || !starter->is_launcher) && (launch.naming_process() || launch.name().empty())) return false;
    return std::ranges::any_of(state.asked.options, [&](const Setting& option) {
        const auto& source = option.source;
        const bool is_ranks_own =
            source.empty() || (state.environment.has(source) && starter && starter->environment &&
                               starter->environment->get(source) != state.environment.get(source));
        return is_ranks_own && (request_option(option_of(option))->effects & (affects::devices | affects::cores)) != 0;
    });
}

/// Whether the job may have to keep to its GPUs' home cores, which depends on the pins of all its ranks.
bool may_stay_at_home(const RankState& state) {
    const auto& node = state.node;
    const auto& pinned = state.launch().pinned;
    if (!node.is_this_machine || pinned.contains(node.allowed_cpus) || has_only_pinned_cpus(state.launch()))
        return false;
    const auto leaves = node.without_integrated(granted_leaves(state.inherited));
    const auto home = home_for_pins(node, leaves, node.allowed_cpus, core_count(node, pinned));
    const auto local = union_of(leaves, [&](DeviceId leaf) { return node.card(leaf).cpus; });
    // Where the home cores are all that it would get anyway, the answer changes nothing.
    const auto otherwise = was_given_cpus(node) ? node.allowed_cpus : local & node.allowed_cpus;
    return !home.empty() && !home.contains(otherwise);
}

}  // namespace

bool keeps_to_pins(const RankState& state) {
    const auto& launch = state.launch();
    // Workers inside a bound rank all arrive on its share.
    const bool is_on_share =
        is_bound_already(state.arrived, launch.id) && mark_in(state.arrived).cpus_after == launch.pinned;
    return state.node.is_this_machine && has_users_pins(launch) && !is_on_share;
}

bool has_jobs_devices(const RankState& state) {
    return is_declared_common(state) ||
           has_common_devices(state.node, state.environment, state.inherited, state.launch());
}

bool has_jobs_grant(const RankState& state) {
    return has_jobs_devices(state) && has_common_cpus(state.node, state.environment, state.job);
}

bool shows_several_programs(const RankState& state) {
    const auto* launcher = state.launch().launcher;
    return launcher != nullptr && launcher->programs.several.shows_in(state.launch().variables);
}

Method method_for(const RankState& state) {
    if (state.asked.request.grant == GrantScope::rank) return Method::alone;
    // A rank with no peer needs no meeting, but it has a pin to be measured against.
    if (state.asked.request.ranks == 1) return Method::compared;
    if (is_declared_common(state)) return keeps_to_pins(state) ? Method::alone : Method::common;
    // A mask that a wrapper has set since a binding cannot be told from the binding's own where the two are equal.
    const bool must_ask = state.observation.has_communicator || state.asked.request.mps ||
                          state.launch().replaces_binding || may_have_other_requests(state) || may_stay_at_home(state);
    return has_jobs_grant(state) && !must_ask ? Method::common : Method::compared;
}

}  // namespace tilebind
