#include "decide/own_grant.hpp"

#include "base/text.hpp"
#include "decide/method.hpp"
#include "node/device_names.hpp"
#include "place/groups.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// `--gpus` lists the job's devices, of which one rank among several may have been given only some.
std::vector<DeviceId> own_leaves(const Situation& situation, Request request, Notes& notes) {
    if (request.gpus && request.ranks != 1) {
        const auto granted = granted_leaves(situation.inherited);
        const auto is_granted = [&](DeviceId device) {
            return std::ranges::any_of(granted,
                                       [&](DeviceId leaf) { return device.contains(leaf) || leaf.contains(device); });
        };
        const auto listed = filtered(resolve_list(situation.node, situation.inherited, *request.gpus), is_granted);
        if (!listed.empty()) request.gpus = joined_names(listed);
    }
    return leaves_in_play(situation.node, situation.environment, situation.inherited, request, notes);
}

std::vector<DeviceId> own_devices(const Situation& situation, const Request& request, Notes& notes) {
    const auto& inherited = situation.inherited;
    // Beside ranks that have GPUs, one whose mask hides them all is no error.
    const bool hides_all =
        !inherited.failure && granted_leaves(inherited).empty() && !situation.node.working_leaves().empty();
    if (hides_all || situation.environment.get(variable::assigned_devices) == variable::no_device) return {};
    auto leaves = own_leaves(situation, request, notes);
    if (!request.keep_gpus || leaves.empty()) return leaves;
    return chosen_leaves(inherited, request, situation.program.rule.value_or(GpuRule{}), situation.local);
}

CpuSet usable_cpus(const Situation& situation) {
    if (!keeps_to_pins(situation)) return situation.node.allowed_cpus;
    const auto& launch = situation.launch();
    const auto allowed = situation.site_cpus & launch.cgroup;
    // A rank that is pinned to reserved cores alone has nowhere else to go.
    return situation.site_cpus.intersects(launch.pinned) ? allowed : allowed | launch.pinned;
}

bool was_handed_its_gpus(const Situation& situation, const Request& request) {
    const auto* launcher = situation.launch().launcher;
    if (launcher == nullptr || request.grant == GrantScope::job) return false;
    if (launcher->gpus.are_own.shows_in(situation.environment)) return true;
    // What a launcher hands to a node's only rank is that rank's, although it then gives no sign of how it was asked.
    return request.ranks == 1 && situation.environment.has(launcher->gpus.job_count);
}

}  // namespace

Grant own_grant(const Situation& situation, const Request& request, Notes& notes) {
    const auto& node = situation.node;
    return {.devices = own_devices(situation, request, notes),
            .cpus = usable_cpus(situation),
            .pinned = node.is_this_machine ? situation.launch().pinned : node.allowed_cpus,
            .own_devices = was_handed_its_gpus(situation, request)};
}

}  // namespace tilebind
