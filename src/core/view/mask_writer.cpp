#include "view/mask_writer.hpp"

#include "base/text.hpp"
#include "view/runtimes.hpp"
#include "view/selector.hpp"

namespace tilebind {
namespace {

Hierarchy hierarchy_for(Hierarchy preferred, MaskWriter::Roots roots) {
    if (roots == MaskWriter::Roots::cards) return Hierarchy::composite;
    if (roots == MaskWriter::Roots::tiles && preferred == Hierarchy::composite) return Hierarchy::flat;
    return preferred;
}

}  // namespace

int MaskJob::number_of(DeviceId device) const {
    const auto holds_it = [&](DeviceId entry) { return entry.contains(device); };
    return static_cast<int>(std::ranges::find_if(counted, holds_it) - counted.begin());
}

bool MaskJob::wants_uuids(const char* mask) const {
    if (style.uuids != Uuids::where_needed) return style.uuids == Uuids::always;
    const auto has_no_known_place = [&](DeviceId device) {
        const auto& card = style.node.card(device);
        return card.vendor == Vendor::amd ? style.node.identity(device).runtime_order < 0 : card.pci.empty();
    };
    // CUDA does not count a card that has failed, and its driver shows no UUID of one. The numbers of an inherited mask
    // are off by the same, so they stay numbers.
    const auto may_have_failed = [&](DeviceId device) {
        return style.node.card(device).vendor == Vendor::nvidia && style.node.card(device).uuid.empty();
    };
    if (!style.environment.has(mask) && std::ranges::any_of(counted, may_have_failed)) return true;
    const bool arrived_with_them = has_text(style.environment.get(mask).value_or(""), "GPU-");
    return arrived_with_them || (counted.size() > 1 && std::ranges::any_of(counted, has_no_known_place));
}

std::string MaskJob::uuids_or_numbers(bool by_uuid) const {
    const auto lacks_uuid = [&](DeviceId leaf) { return style.node.identity(leaf).uuid.empty(); };
    by_uuid = by_uuid && std::ranges::none_of(leaves, lacks_uuid);
    return joined(leaves, ",", [&](DeviceId leaf) {
        return by_uuid ? style.node.identity(leaf).uuid : std::to_string(number_of(leaf));
    });
}

MaskWriter::MaskWriter(const Node& node, const Environment& environment, const View& inherited, Roots roots,
                       Hierarchy preferred)
    : style_{node, environment, hierarchy_for(preferred, roots), slices_by_card(inherited)},
      selector_(selector_without_counts(environment, inherited)) {
    for (const auto& facts : vendor_facts)
        if (auto counted = runtime_of(facts.vendor).counted(node, environment); !counted.empty())
            counted_.emplace_back(facts.vendor, std::move(counted));
}

bool MaskWriter::can_order(Vendor vendor) { return runtime_of(vendor).keeps_mask_order; }

void MaskWriter::write(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const {
    for (const auto& entry : counted_) {
        const auto own = filtered(leaves, [&](DeviceId leaf) { return style_.node.card(leaf).vendor == entry.first; });
        runtime_of(entry.first).write({style_, entry.second, own, mask_all}, variables);
    }
    if (selector_) variables.emplace_back(variable::selector, *selector_);
}

}  // namespace tilebind
