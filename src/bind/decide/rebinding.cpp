#include "decide/rebinding.hpp"

#include "base/text.hpp"
#include "decide/own_grant.hpp"
#include "place/memory.hpp"
#include "plan/shares.hpp"
#include "plan/variables.hpp"

namespace tilebind {
namespace {

/// The typed options, and those of `outer` that `is_wanted` and that do not contradict them.
Request typed_over(const Options& inner, const Request& outer, const OptionTest& is_wanted) {
    const auto is_untyped = [&](const RequestOption& option) { return !inner.is_typed(option.name); };
    auto request = without_options(inner.request, is_untyped);
    for (const auto& option : request_options()) {
        if (option.get == nullptr || !is_untyped(option) || !is_wanted(option)) continue;
        if (const auto value = option.get(outer); !value.empty()) set_if_consistent(request, option.name, value);
    }
    return request;
}

/// The bits of `affects` of all that the inner binding asks for.
unsigned effects_of(const Options& options) {
    unsigned effects = 0;
    for (const auto& setting : options.settings) effects |= request_option(setting.name)->effects;
    return effects;
}

Notes notes_on_wider_options(const Options& options) {
    Notes notes;
    for (const auto& setting : options.settings)
        if ((request_option(setting.name)->effects & affects::widens) != 0)
            notes.push_back(
                fmt::format("tilebind has bound this rank already, so --{} can work only inside its share; give it to "
                            "the outer binding",
                            setting.name));
    return notes;
}

/// Of the outer binding's variables that this one has not written, those on `kept` subjects stay. So do masks, which
/// still hold the share. The others described what has now changed, and go.
void carry_over_variables(const Share& outer, unsigned kept, Share& share) {
    for (const auto& [name, value] : outer.env) {
        if (sets(share.env, name)) continue;
        const auto& row = *binding_variable(name);
        const bool still_holds =
            (row.subject & kept) != 0 || (row.subject == affects::devices && row.derive == nullptr);
        if (!still_holds) {
            share.unset.push_back(name);
            continue;
        }
        share.env.emplace_back(name, value);
        if (holds(outer.defaults, row.name)) share.defaults.emplace_back(row.name);
    }
}

/// Plans the outer share as if it were the node. What no inner option concerns stays as it is.
Share within_outer_share(const Situation& situation, const Options& options, Grant grant, const Share& outer) {
    const unsigned effects = effects_of(options);
    const bool changes_devices = (effects & (affects::devices | affects::view)) != 0;
    auto request = options.request;
    if ((effects & (affects::network | affects::devices)) == 0) request.nic = false;
    grant.cpus = outer.cpus;
    grant.pinned = outer.cpus;
    grant.own_devices = true;
    const auto placement =
        place_alone(situation.node, situation.environment, situation.inherited, grant, request, outer.rank, true);

    auto recipient = recipient_of(situation);
    recipient.slot = 0;
    recipient.lone_rank = outer.rank;
    recipient.takes_device_variables = changes_devices;
    auto share = shares_of(placement, situation.environment, situation.inherited, recipient).ranks.at(0);

    unsigned kept = affects::cores;
    if (share.ccl_cpus.empty()) share.ccl_cpus = outer.ccl_cpus;
    if (request.keep_cpus) kept |= affects::threads;
    if (!changes_devices) {
        share.devices = outer.devices;
        kept |= affects::devices;
    }
    if ((effects & affects::network) == 0 && share.nic.empty()) {
        share.nic = outer.nic;
        share.nics = outer.nics;
        kept |= affects::network;
    }
    carry_over_variables(outer, kept, share);
    return share;
}

}  // namespace

Options over_outer_binding(const Mark& outer, const Options& asked) {
    const auto before = request_of(outer.options);
    Options inner{asked.request};
    for (const auto& option : request_options())
        if (option.get != nullptr && asked.is_typed(option.name) && option.get(asked.request) != option.get(before))
            inner.settings.push_back({std::string(option.name), option.get(asked.request)});
    inner.request =
        typed_over(inner, before, [](const RequestOption& option) { return (option.effects & affects::narrows) == 0; });
    // The outer `--see by-rank` has put the job's GPUs in the ranks' order. Showing all of them keeps that mask.
    if (inner.request.see == See::by_rank && !inner.is_typed("see")) inner.request.see = See::all;
    inner.request.gpus_optional = !inner.is_typed("per") && !inner.is_typed("gpus-per-rank");
    return inner;
}

RankShare second_share(const Situation& situation, const Options& options) {
    if (options.is_typed("mps") && !situation.observation.mps)
        refuse(
            "tilebind has bound this rank already, so --mps cannot learn of the others; give it to the outer binding");
    Notes ignored;
    // This refuses if a mask has since hidden the rank's devices.
    const auto grant = own_grant(situation, options.request, ignored);
    const auto any_option = [](const RequestOption& /*option*/) { return true; };
    RankShare result{
        .share = marked_share(situation.node, situation.arrived, situation.local, situation.observation.job.cpus),
        .options = options,
        .in_force = typed_over(options, request_of(situation.outer.options), any_option),
        .is_unchanged = options.settings.empty()};
    auto& share = result.share;
    if (result.is_unchanged) {
        share.keep_cpus = options.request.keep_cpus;
        share.memory_policy = options.request.memory;
        share.memory = nearest_memory(situation.node, share.cpus, options.request.memory);
        return result;
    }
    share = within_outer_share(situation, options, grant, share);
    if (situation.local == 0) result.notes = notes_on_wider_options(options);
    return result;
}

}  // namespace tilebind
