#include "plan/stages.hpp"

#include "base/text.hpp"
#include "options/request.hpp"
#include "plan/cpus.hpp"
#include "plan/fill.hpp"
#include "plan/grant.hpp"
#include "plan/numbering.hpp"
#include "plan/pins.hpp"
#include "plan/slots.hpp"

namespace tilebind {
namespace {

/// The job's CPUs in domains where it has far fewer than elsewhere, such as 2 of one socket's 56 beside all of the
/// other's.
CpuSet scarce_cpus(const Group& group) {
    std::vector<std::pair<const CpuSet*, double>> parts;
    double best = 0;
    for (const auto& unit : group.units) {
        if (unit.local.empty() || (!parts.empty() && *parts.back().first == unit.local)) continue;
        parts.emplace_back(&unit.local, 1.0 * (unit.local & group.cpus).size() / unit.local.size());
        best = std::max(best, parts.back().second);
    }
    CpuSet scarce;
    for (const auto& [local, part] : parts)
        if (2 * part < best) scarce |= *local & group.cpus;
    return scarce;
}

Layout placed(const Node& node, Layout layout) {
    const bool fills = std::ranges::any_of(layout.groups, [](const Group& group) { return group.request->fill; });
    layout = with_slots(node, std::move(layout));
    return with_cpus(node, fills ? with_idle_devices(node, std::move(layout)) : std::move(layout));
}

/// All ranks get as many cores, so a domain with very few can cost every rank more than it adds.
Layout placed_without_starving(const Node& node, Layout granted) {
    const auto& first = granted.groups.front();
    const bool may_starve = std::ranges::none_of(granted.groups, [&](const Group& group) {
        return group.cpus != first.cpus || group.request->keep_cpus || group.request->fill;
    });
    const auto scarce = may_starve ? union_of(granted.groups, scarce_cpus) : CpuSet{};
    if (scarce.empty() || scarce == first.cpus) return placed(node, std::move(granted));
    auto whole = placed(node, granted);
    for (auto& group : granted.groups) group.cpus -= scarce;
    try {
        auto narrow = placed(node, std::move(granted));
        // Local cores are given up only for twice as many.
        const bool is_better = narrow.far && !whole.far
                                   ? narrow.fewest_cores >= std::max(1, 2 * whole.fewest_cores)
                                   : narrow.fewest_cores > whole.fewest_cores ||
                                         (narrow.fewest_cores == whole.fewest_cores && whole.far && !narrow.far);
        if (!is_better) return whole;
        narrow.notes.push_back(fmt::format(
            "CPUs {} stay idle, since ranks placed there would leave all with fewer cores; --fill uses them",
            scarce.list()));
        return narrow;
    } catch (const Error&) {
        return whole;  // The request needs the scarce cores too.
    }
}

}  // namespace

Node with_cpus_of(Node node, const std::vector<Grant>& grants) {
    node.allowed_cpus = union_of(grants, &Grant::cpus);
    return node;
}

Layout laid_out(const Node& node, const View& inherited, Layout granted) {
    return numbered(node, inherited, placed_without_starving(node, std::move(granted)));
}

Layout laid_out_within(const Node& node, const Environment& environment, const View& inherited,
                       const std::vector<Grant>& given, const Requests& requests) {
    auto layout = laid_out(node, inherited, separate_grants(node, environment, inherited, given, requests));
    const auto settled = settled_ranks(node, given, layout);
    const auto is_sized = [](const Group& group) {
        return has_option(*group.request, affects::cores | affects::narrows);
    };
    if (std::ranges::any_of(layout.groups, is_sized) ||
        (!loses_cores(node, given, layout, settled) && !brings_together(node, given, layout)))
        return layout;
    auto grants = given;
    for (const auto& group : layout.groups)
        for (const int rank : group.ranks)
            if (pin_of(given[rank]).intersects(group.cpus)) grants[rank].cpus = pin_of(given[rank]);
    auto narrowed = separate_grants(node, environment, inherited, grants, requests);
    for (auto& group : narrowed.groups) group.keeps_cores = holds(settled, group.ranks[0]);
    return laid_out(node, inherited, std::move(narrowed));
}

}  // namespace tilebind
