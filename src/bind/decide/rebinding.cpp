#include "decide/rebinding.hpp"

#include "base/text.hpp"
#include "decide/grants.hpp"
#include "decide/mps.hpp"
#include "options/request.hpp"
#include "plan/memory.hpp"
#include "plan/one_rank.hpp"
#include "plan/variables.hpp"

namespace tilebind {
namespace {

/// Adds each option of `more` that `is_wanted`, unless it contradicts what the request has.
Request with_options(Request request, const Request& more, auto is_wanted) {
    for (const auto& option : request_options()) try {
            if (option.get == nullptr || option.get(more).empty() || !is_wanted(option)) continue;
            auto wider = request;
            option.set(wider, option.name, option.get(more));
            validate(wider);
            request = std::move(wider);
        } catch (const Error&) {
            continue;
        }
    return request;
}

/// Moves the outer binding's variables over, for the subjects that this one has not planned.
void keep_outer_variables(Share& share, Share& outer, unsigned subjects) {
    std::erase_if(share.env,
                  [&](const auto& entry) { return (subject_of(entry.first) & subjects & affects::devices) != 0; });
    for (auto& entry : outer.env) {
        const auto& row = *binding_variable(entry.first);
        if (sets(share.env, row.name)) continue;
        if ((row.subject & subjects) == 0 && (row.subject != affects::devices || row.derive != nullptr)) {
            share.unset.emplace_back(row.name);
            continue;
        }
        if (holds(outer.defaults, row.name)) share.defaults.emplace_back(row.name);
        share.env.push_back(std::move(entry));
    }
}

}  // namespace

SourcedRequest inside_binding(const Mark& outer, const SourcedRequest& asked) {
    const auto before = request_of(outer.options);
    SourcedRequest rest;
    for (const auto& option : request_options())
        if (option.get != nullptr && asked.is_typed(option.name) && option.get(asked.request) != option.get(before))
            rest.options.push_back({std::string(option.name), option.get(asked.request)});
    const auto is_kept = [&](const RequestOption& option) { return !rest.is_typed(option.name); };
    rest.request = with_options(without_options(asked.request, is_kept), before, [&](const RequestOption& option) {
        return is_kept(option) && (option.effects & affects::narrows) == 0;
    });
    // The ranks have their numbers, and the mask its order.
    if (rest.request.see == See::by_rank && !rest.is_typed("see")) rest.request.see = See::all;
    rest.request.gpus_optional = !rest.is_typed("per") && !rest.is_typed("gpus-per-rank");
    return rest;
}

Planned second_binding(const RankState& state) {
    auto request = state.asked.request;
    const auto before = request_of(mark_in(state.arrived).options);
    const auto is_kept = [&](const RequestOption& option) { return !state.asked.is_typed(option.name); };
    const auto in_force = with_options(without_options(request, is_kept), before, is_kept);
    if (state.asked.is_typed("mps") && !state.observation.mps)
        refuse(
            "tilebind has bound this rank already, so --mps cannot learn of the others; give it to the outer binding");
    Notes notes;
    // Refuses if a mask has since hidden the rank's devices.
    auto grant = own_grant(state, request, notes);
    auto outer = marked_share(state.node, state.arrived, state.job.rank.local, state.job.cpus);
    if (state.asked.options.empty()) {
        outer.keep_cpus = request.keep_cpus;
        outer.memory_policy = request.memory;
        outer.memory = nearest_memory(state.node, outer.cpus, request.memory);
        return {outer, {}, in_force, true};
    }
    notes.clear();
    unsigned effects = 0;
    for (const auto& option : state.asked.options) {
        const auto own = request_option(option.name)->effects;
        effects |= own;
        if ((own & affects::widens) != 0 && outer.rank == 0)
            notes.push_back(
                fmt::format("tilebind has bound this rank already, so --{} can work only inside its share; give it to "
                            "the outer binding",
                            option.name));
    }
    if ((effects & (affects::network | affects::devices)) == 0) request.nic = false;
    grant.cpus = grant.pinned = outer.cpus;
    grant.own_devices = true;
    auto share = std::move(
        plan_alone(state.node, state.environment, state.inherited, grant, request, outer.rank, true).ranks[0]);
    mask_for_mps(state, std::nullopt, request, share);
    unsigned kept = affects::cores | (request.keep_cpus ? affects::threads : 0);
    if (share.ccl_cpus.empty()) share.ccl_cpus = outer.ccl_cpus;
    if ((effects & (affects::devices | affects::view)) == 0) {
        share.devices = outer.devices;
        kept |= affects::devices;
    }
    if ((effects & affects::network) == 0 && share.nic.empty()) {
        std::tie(share.nic, share.nics) = std::tie(outer.nic, outer.nics);
        kept |= affects::network;
    }
    keep_outer_variables(share, outer, kept);
    return {std::move(share), std::move(notes), in_force};
}

}  // namespace tilebind
