#include "plan/stages.hpp"

#include "base/text.hpp"
#include "options/request.hpp"
#include "plan/cpus.hpp"
#include "plan/fill.hpp"
#include "plan/grant.hpp"
#include "plan/home_cores.hpp"
#include "plan/numbering.hpp"
#include "plan/pins.hpp"
#include "plan/slots.hpp"

namespace tilebind {
namespace {

Layout placed(const Node& node, Layout layout) {
    const bool fills = std::ranges::any_of(layout.groups, [](const Group& group) { return group.request->fill; });
    layout = with_slots(node, std::move(layout));
    return with_cpus(node, fills ? with_idle_devices(node, std::move(layout)) : std::move(layout));
}

}  // namespace

Node with_cpus_of(Node node, const std::vector<Grant>& grants) {
    node.keep_to(union_of(grants, &Grant::cpus));
    return node;
}

Layout laid_out(const Node& node, const View& inherited, Layout granted) {
    return numbered(node, inherited, placed(node, kept_at_home(node, std::move(granted))));
}

Layout laid_out_within(const Node& node, const Environment& environment, const View& inherited,
                       const std::vector<Grant>& given, const Requests& requests) {
    auto granted = separate_grants(node, environment, inherited, given, requests);
    granted.pins = transformed(given, pin_of);
    granted.pinned_cores = core_count(node, union_of(granted.pins));
    auto layout = laid_out(node, inherited, std::move(granted));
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
    narrowed.pins = std::move(layout.pins);
    for (auto& group : narrowed.groups) group.keeps_cores = holds(settled, group.ranks[0]);
    return laid_out(node, inherited, std::move(narrowed));
}

}  // namespace tilebind
