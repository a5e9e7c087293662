#include "decide/near_device.hpp"

#include <array>

#include "base/text.hpp"
#include "decide/rank_state.hpp"
#include "options/request.hpp"
#include "options/setting_syntax.hpp"
#include "plan/cores.hpp"
#include "plan/home_cores.hpp"
#include "plan/variables.hpp"
#include "tilebind/names.hpp"

namespace tilebind {
namespace {

/// The others choose GPUs or NICs, or need to know of the node's other workers.
constexpr std::array<std::string_view, 6> options_near_device{"cpus",      "reserve", "smt",
                                                              "keep-cpus", "mem",     "num-threads"};

SourcedRequest request_near_device(const SourcedRequest& typed, SourcedRequest asked) {
    const auto is_unused = [](const RequestOption& option) {
        return option.get != nullptr && !holds(options_near_device, option.name);
    };
    for (const auto& option : request_options())
        if (is_unused(option) && typed.is_typed(option.name) && !option.get(typed.request).empty())
            refuse("a binding near a device only moves the process, so it cannot go with --{}; it takes --{}",
                   option.name, fmt::join(options_near_device, ", --"));
    std::erase_if(asked.options, [&](const Setting& one) {
        const auto* option = request_option(option_of(one));
        return option != nullptr && is_unused(*option);
    });
    asked.request = without_options(asked.request, is_unused);
    return asked;
}

DeviceId device_in_sight(const RankState& state, std::string_view name) {
    const auto device = resolve(state.node, state.inherited, name);
    const auto visible = visible_leaves(state.inherited);
    if (std::ranges::none_of(visible, [&](DeviceId leaf) { return device.without_slice().contains(leaf); }))
        fail(ErrorKind::not_found, "this process does not see {}; `tilebind ls` shows which GPUs it has",
             device.name());
    return device;
}

/// The workers of neighbouring GPUs run on the same cores, so a count that is lowered fits the home cores.
void leave_room_for_neighbours(const Node& node, DeviceId device, bool smt, Share& share) {
    const auto home = home_cpus(node, node.leaves(device.without_slice()));
    const int most = std::max(1, smt ? home.size() : core_count(node, home));
    for (auto& [name, value] : share.env)
        if (whole_number(value) > most) value = std::to_string(most);
}

}  // namespace

Assignment decide_near(const Node& node, const Observation& observation, std::string_view device) {
    const RankState state(node, observation);
    const auto chosen = device_in_sight(state, device);
    const auto asked = request_near_device(observation.asked, state.asked);
    auto planned = plan_with_defaults(asked, state.environment, [&](Request request) {
        request.gpus = chosen.without_slice().name();
        request.gpus_per_rank = all_gpus;
        request.nic = false;
        request.one_of_many = true;
        return plan(state.node, state.environment, request);
    });
    Assignment assignment{state.rank, std::move(planned.ranks.at(0)), std::move(planned.notes)};
    auto& share = assignment.share;
    share.devices = {chosen};
    if (share.keep_cpus) share.cpus = state.launch().pinned;
    std::erase_if(share.env, [](const auto& entry) { return subject_of(entry.first) != affects::threads; });
    if (!asked.request.num_threads) leave_room_for_neighbours(node, chosen, asked.request.smt, share);
    if (!state.node.is_this_machine) assignment.job_cpus = state.job.cpus;
    assignment.memory_is_default = asked.is_default("mem");
    return assignment;
}

Binding resolve_near(const Assignment& assignment, const Environment& environment) {
    if (assignment.changes_nothing) return {};
    auto binding = resolve(assignment);
    std::erase_if(binding.set, [](const auto& entry) {
        return is_among(entry.first, {mark_variable, defaults_variable});
    });
    std::erase(binding.unset, defaults_variable);
    // The other defaults of an outer binding stay on record.
    auto defaults =
        filtered(outer_defaults(environment), [&](const auto& entry) { return !sets(binding.set, entry.first); });
    append(defaults, binding.set);
    if (!defaults.empty()) binding.set.emplace_back(defaults_variable, joined(assignments_of(defaults), " "));
    return binding;
}

}  // namespace tilebind
