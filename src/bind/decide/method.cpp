#include "decide/method.hpp"

#include "base/lists.hpp"
#include "decide/job.hpp"
#include "options/setting_syntax.hpp"
#include "place/home_cores.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Whether the caller has said that every rank has this one's grant.
bool is_declared_common(const Situation& situation) {
    const auto& call = situation.call();
    return call.asked.request.grant == GrantScope::job || (situation.launch().rank_is_typed && !call.exchange);
}

/// Whether it was typed, or is in a variable that the launcher's own process does not have alike.
bool may_be_for_this_rank_alone(const Situation& situation, const Setting& setting) {
    if (setting.source.empty()) return true;
    const auto& starter = situation.launch().starter;
    const auto own = situation.environment.get(setting.source);
    return own && starter && starter->environment && starter->environment->get(setting.source) != own;
}

/// Whether other ranks may have been told to choose GPUs or cores otherwise than this one.
bool may_have_other_requests(const Situation& situation, const Options& options) {
    const auto& launch = situation.launch();
    if (launch.launcher == nullptr || !launch.launcher->programs.hides_several)
        return shows_several_programs(situation);
    // Variables alone, as in a trial by hand, are no launch whose other ranks could come.
    const bool has_launchers_process = launch.starter && launch.starter->is_launcher;
    const bool is_named_by_id = !launch.naming_process() && !launch.name().empty();
    if (!has_launchers_process && !is_named_by_id) return false;
    return std::ranges::any_of(options.settings, [&](const Setting& setting) {
        const unsigned effects = request_option(option_of(setting))->effects;
        return (effects & (affects::devices | affects::cores)) != 0 && may_be_for_this_rank_alone(situation, setting);
    });
}

}  // namespace

bool keeps_to_pins(const Situation& situation) {
    const auto& launch = situation.launch();
    // Workers inside a bound rank all arrive on its share.
    const bool is_on_share =
        is_bound_already(situation.arrived, launch.id) && situation.outer.cpus_after == launch.pinned;
    return situation.node.is_this_machine && has_users_pins(launch) && !is_on_share;
}

bool has_jobs_devices(const Situation& situation) {
    return is_declared_common(situation) ||
           has_common_devices(situation.node, situation.environment, situation.inherited, situation.launch());
}

bool has_jobs_grant(const Situation& situation) {
    return has_jobs_devices(situation) &&
           has_common_cpus(situation.node, situation.environment, situation.observation.job);
}

bool shows_several_programs(const Situation& situation) {
    const auto& launch = situation.launch();
    return launch.launcher != nullptr && launch.launcher->programs.several.shows_in(launch.variables);
}

bool may_stay_at_home(const Situation& situation) {
    const auto& node = situation.node;
    const auto& pinned = situation.launch().pinned;
    if (!node.is_this_machine || pinned.contains(node.allowed_cpus) || has_only_pinned_cpus(situation.launch()))
        return false;
    const auto leaves = node.without_integrated(granted_leaves(situation.inherited));
    const auto home = home_for_pins(node, leaves, node.allowed_cpus, core_count(node, pinned));
    const auto local = union_of(leaves, [&](DeviceId leaf) { return node.card(leaf).cpus; });
    // Where the home cores are all that it would get anyway, the answer changes nothing.
    const auto otherwise = was_given_cpus(node) ? node.allowed_cpus : local & node.allowed_cpus;
    return !home.empty() && !home.contains(otherwise);
}

Method method_for(const Situation& situation, const Options& options) {
    if (options.request.grant == GrantScope::rank) return Method::alone;
    // A rank with no peer needs no meeting, but it has a pin to be measured against.
    if (situation.ranks == 1) return Method::compared;
    if (is_declared_common(situation)) return keeps_to_pins(situation) ? Method::alone : Method::common;
    // Asking through a communicator costs nothing, and under MPS the ranks must agree on their daemon.
    if (situation.call().exchange || options.request.mps) return Method::compared;
    // A wrapper may have set masks since the site's plugin bound the ranks. A rank whose mask equals the plugin's
    // cannot see that, though the others can.
    if (situation.launch().replaces_binding) return Method::compared;
    if (may_have_other_requests(situation, options) || may_stay_at_home(situation)) return Method::compared;
    return has_jobs_grant(situation) ? Method::common : Method::compared;
}

}  // namespace tilebind
