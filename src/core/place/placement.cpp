#include "place/placement.hpp"

#include "base/text.hpp"
#include "options/request.hpp"
#include "place/cpus.hpp"
#include "place/fill.hpp"
#include "place/groups.hpp"
#include "place/growth.hpp"
#include "place/home_cores.hpp"
#include "place/inherited_threads.hpp"
#include "place/numbering.hpp"
#include "place/pins.hpp"
#include "place/slots.hpp"

namespace tilebind {
namespace {

/// From groups to a slot for each rank: first devices, then cores, then the ranks' order.
Layout divide(const Node& node, const View& inherited, Layout layout) {
    const bool fills = std::ranges::any_of(layout.groups, [](const Group& group) { return group.request->fill; });
    layout = kept_at_home(node, std::move(layout));
    layout = with_slots(node, std::move(layout));
    if (fills) layout = with_idle_devices(node, std::move(layout));
    layout = with_cpus(node, std::move(layout));
    return numbered(node, inherited, std::move(layout));
}

/// What can be added only where the cores of all ranks are known.
Layout with_spare_cores(const Node& node, const Environment& environment, const Request& request, Layout layout) {
    layout = with_grown_shares(node, threads_to_hold(node, environment, request), std::move(layout));
    layout = with_shared_cores(node, std::move(layout));
    auto& first = layout.slots.front();
    const bool has_all_cpus = layout.has_only_rank && first.cpus.contains(node.allowed_cpus);
    if (has_all_cpus && !layout.pins.empty() && layout.pins[0].contains(first.cpus)) first.kept = true;
    return layout;
}

Node kept_to(Node node, const CpuSet& cpus) {
    node.keep_to(cpus);
    return node;
}

bool counts_its_cores(const Group& group) { return has_option(*group.request, affects::cores | affects::narrows); }

/// The grants with each rank's pin as its CPUs, unless an option has ruled the whole pin out.
std::vector<Grant> kept_to_pins(std::vector<Grant> grants, const Layout& layout) {
    for (const auto& group : layout.groups)
        for (const int rank : group.ranks)
            if (const auto pin = pin_of(grants[rank]); pin.intersects(group.cpus)) grants[rank].cpus = pin;
    return grants;
}

/// For a rank that cannot know which CPUs are its alone: its pin, less what an option rules out.
void keep_on_pin(const Node& node, const Request& request, const Grant& grant, const CpuSet& usable, bool has_own_cpus,
                 RankSlot& slot) {
    const auto pin = pin_of(grant);
    const bool heeds_usable = keeps_devices(grant) || request.cpus || !request.reserve.empty();
    slot.cpus = heeds_usable && pin.intersects(usable) ? pin & usable : pin;
    slot.kept = slot.cpus == pin;
    // CPUs that span the node are surely not this rank's alone.
    const bool spans_node = pin.contains(node.allowed_cpus) && 2 * pin.size() > node.cpus().size();
    slot.sharing = spans_node && !has_own_cpus ? std::max(1, request.ranks) : 1;
    const int most_threads = request.smt ? slot.cpus.size() : core_count(node, slot.cpus);
    const int fair_threads = std::max(1, most_threads / slot.sharing);
    slot.threads = std::min(most_threads, request.cores_per_rank.value_or(fair_threads));
}

}  // namespace

JobPlacement place_in_common(const Node& node, const Environment& environment, const View& inherited,
                             const Request& request, const GpuRule& rule, const CommonPins& pins) {
    auto groups = groups_in_common(node, environment, inherited, request);
    if (request.keep_gpus && groups.groups.front().has_gpus()) {
        // The GPU that a rank's program will pick is as good as its grant.
        const auto grants = chosen_grants(node, inherited, request, rule);
        auto notes = std::move(groups.notes);
        const Requests requests(grants.size(), std::make_shared<Request>(request));
        groups = groups_by_grant(node, environment, inherited, grants, requests);
        groups.notes = std::move(notes);
    }
    const auto ranks = concatenated(groups.groups, &Group::ranks).size();
    if (!pins.own.empty()) groups.pins.assign(ranks, pins.own);
    groups.pinned_cores = pins.all_cores;
    auto layout = divide(node, inherited, std::move(groups));
    return {node, with_spare_cores(node, environment, request, std::move(layout)), request};
}

JobPlacement place_by_grants(const Node& node, const Environment& environment, const View& inherited,
                             const std::vector<Grant>& grants, const Requests& requests, int asking) {
    auto job = kept_to(node, union_of(grants, &Grant::cpus));
    auto groups = groups_by_grant(job, environment, inherited, grants, requests);
    groups.pins = transformed(grants, pin_of);
    groups.pinned_cores = core_count(job, union_of(groups.pins));
    auto layout = divide(job, inherited, std::move(groups));

    // Where that would serve a rank worse than its pin did, the pins become the grants.
    const auto settled = settled_ranks(job, grants, layout);
    if (std::ranges::none_of(layout.groups, counts_its_cores) &&
        (loses_cores(job, grants, layout, settled) || brings_together(job, grants, layout))) {
        auto on_pins = groups_by_grant(job, environment, inherited, kept_to_pins(grants, layout), requests);
        on_pins.pins = layout.pins;
        for (auto& group : on_pins.groups) group.keeps_cores = holds(settled, group.ranks[0]);
        layout = divide(job, inherited, std::move(on_pins));
    }
    layout = with_spare_cores(job, environment, *requests[asking], std::move(layout));
    return {std::move(job), std::move(layout), *requests[asking]};
}

bool keeps_devices(const Grant& grant) { return grant.own_devices || grant.devices.size() <= 1; }

JobPlacement place_alone(const Node& node, const Environment& environment, const View& inherited, const Grant& grant,
                         const Request& request, int rank, bool has_own_cpus) {
    if (keeps_devices(grant) && request.see == See::by_rank && request.ranks != 1 && !grant.devices.empty())
        refuse(
            "--see by-rank shows every rank the GPUs of all, and this rank has only its own; leave GPU binding to "
            "tilebind, or use --see own");
    const auto needs_own_cpus = [](const RequestOption& option) { return (option.effects & affects::pinning) != 0; };
    const auto applied = has_own_cpus ? request : without_options(request, needs_own_cpus);
    const bool divides_pin = has_own_cpus && has_option(request, affects::cores | affects::narrows);
    auto placing = std::make_shared<Request>(applied);
    placing->keep_cpus = request.keep_cpus || !divides_pin;

    Layout groups;
    if (keeps_devices(grant)) {
        // The layout has one rank, whose number there is 0.
        placing->cpu_only = request.cpu_only.contains(rank) ? Bitmap::parse("0") : Bitmap{};
        auto own = grant;
        own.own_devices = true;
        own.cpus = pin_of(grant);
        if (divides_pin && own.cpus.intersects(node.allowed_cpus)) own.cpus &= node.allowed_cpus;
        groups = groups_by_grant(kept_to(node, own.cpus), environment, inherited, {own}, {placing});
    } else {
        // Each rank must divide the devices alike, whatever CPUs it has.
        groups = groups_in_common(kept_to(node, node.cpus()), environment, inherited, *placing);
    }
    auto layout = divide(node, inherited, std::move(groups));
    const int slot = keeps_devices(grant) ? 0 : rank;
    if (slot >= count_of(layout.slots))
        refuse("local rank {} is past the {}; pass --ranks N", rank, counted(layout.slots.size(), "device"));
    if (!divides_pin) keep_on_pin(node, request, grant, layout.group_of(slot).cpus, has_own_cpus, layout.slots[slot]);
    return {node, std::move(layout), applied};
}

}  // namespace tilebind
