#include "decide/near_device.hpp"

#include <array>

#include "base/text.hpp"
#include "decide/layers.hpp"
#include "place/cores.hpp"
#include "place/home_cores.hpp"
#include "plan/defaults.hpp"
#include "plan/shares.hpp"
#include "plan/variables.hpp"
#include "tilebind/names.hpp"

namespace tilebind {
namespace {

/// The others choose GPUs or NICs, or need to know of the node's other workers.
constexpr std::array<std::string_view, 7> options_near_device{"cpus", "reserve",   "smt",        "keep-cpus",
                                                              "mem",  "keep-heap", "num-threads"};

Options options_near(const Situation& situation) {
    const auto is_unused = [](const RequestOption& option) {
        return option.get != nullptr && !holds(options_near_device, option.name);
    };
    const auto& asked = situation.call().asked;
    for (const auto& option : request_options())
        if (is_unused(option) && asked.is_typed(option.name) && !option.get(asked.request).empty())
            refuse("a binding near a device only moves the process, so it cannot go with --{}; it takes --{}",
                   option.name, fmt::join(options_near_device, ", --"));
    auto options = layered_options(situation);
    options.request = without_options(options.request, is_unused);
    return options;
}

DeviceId device_in_sight(const Situation& situation, std::string_view name) {
    const auto device = resolve(situation.node, situation.inherited, name);
    const auto visible = visible_leaves(situation.inherited);
    if (std::ranges::none_of(visible, [&](DeviceId leaf) { return device.without_slice().contains(leaf); }))
        fail(ErrorKind::not_found, "this process does not see {}; `tilebind ls` shows which GPUs it has",
             device.name());
    return device;
}

/// The workers of neighbouring GPUs run on the same cores, so a count that is lowered fits the home cores.
int threads_beside_neighbours(const Node& node, DeviceId device, bool smt) {
    const auto home = home_cpus(node, node.leaves(device.without_slice()));
    return std::max(1, smt ? home.size() : core_count(node, home));
}

Plan plan_near(const Situation& situation, DeviceId device, Request request) {
    request.gpus = device.without_slice().name();
    request.gpus_per_rank = all_gpus;
    request.nic = false;
    request.one_of_many = true;
    Recipient recipient;
    recipient.takes_device_variables = false;
    if (!request.num_threads) recipient.most_threads = threads_beside_neighbours(situation.node, device, request.smt);
    const auto placement = place_in_common(situation.node, situation.environment, situation.inherited, request);
    return shares_of(placement, situation.environment, situation.inherited, recipient);
}

}  // namespace

Assignment decide_near(const Situation& situation, std::string_view device) {
    const auto chosen = device_in_sight(situation, device);
    const auto options = options_near(situation);
    const auto plan = plan_with_defaults(options, situation.environment,
                                         [&](const Request& request) { return plan_near(situation, chosen, request); });
    Assignment assignment{situation.rank, plan.ranks.at(0), plan.notes};
    auto& share = assignment.share;
    share.devices = {chosen};
    if (share.keep_cpus) share.cpus = situation.launch().pinned;

    // The other defaults of an outer binding stay on record.
    auto defaults = outer_defaults(situation.call().environment);
    std::erase_if(defaults, [&](const auto& entry) { return sets(share.env, entry.first); });
    append(defaults, share.env);
    assignment.marks = defaults_record(defaults);
    assignment.cpus_before = situation.launch().pinned;
    assignment.memory_is_default = options.is_default("mem");
    if (!situation.node.is_this_machine) assignment.job_cpus = situation.observation.job.cpus;
    return assignment;
}

}  // namespace tilebind
