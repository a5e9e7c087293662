// Intel's driver: the hierarchy, the order that masks count in, the mask, compute slices, and a list by family.
#include "view/level_zero.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/intel_products.hpp"
#include "view/runtimes.hpp"
#include "view/selector.hpp"

namespace tilebind {
namespace {

Hierarchy read_hierarchy(const Node& node, const Environment& environment, const std::vector<int>& cards, View& view) {
    if (const auto chosen = chosen_hierarchy(environment)) return *chosen;
    // The default is that of the card which the driver opens first, and it opens them as a folder happens to list them.
    const auto is_max = [&](int card) { return node.cards[card].is_max_series(); };
    const auto fallback = std::ranges::any_of(cards, is_max) ? Hierarchy::flat : Hierarchy::composite;
    view.hierarchy_known = fallback == Hierarchy::composite || std::ranges::all_of(cards, is_max);
    if (const auto value = environment.get(variable::hierarchy)) {
        const auto meant = enum_named<Hierarchy>(upper(without(trim(*value), "\"'")));
        view.findings.push_back(trap(
            "hierarchy_ignored", variable::hierarchy, *value,
            fmt::format("is ignored, and {} applies: the driver knows FLAT, COMPOSITE and COMBINED, in upper case only",
                        view.hierarchy_known ? name_of(fallback) : "the default"),
            fmt::format("set {}={}", variable::hierarchy, name_of(meant.value_or(fallback)))));
    }
    return fallback;
}

Device tile_device(DeviceId leaf, int slices) {
    auto tile = gpu_device(leaf, Backend::level_zero, {leaf});
    for (int slice = 0; slices > 1 && slice < slices; ++slice)
        tile.sub_devices.push_back(gpu_device({leaf.card, leaf.part, slice}, Backend::level_zero, {leaf}));
    return tile;
}

void show_card(const std::vector<DeviceId>& tiles, int slices, View& view) {
    if (view.hierarchy == Hierarchy::composite && tiles.size() > 1) {
        auto& card = view.devices.emplace_back(gpu_device(tiles[0].whole_card(), Backend::level_zero, tiles));
        for (const auto tile : tiles) card.sub_devices.push_back(tile_device(tile, slices));
        return;
    }
    const bool components = view.hierarchy == Hierarchy::combined && tiles[0].part >= 0;
    for (const auto tile : tiles) view.devices.emplace_back(tile_device(tile, slices)).is_component = components;
    if (components)
        view.composites.emplace_back(gpu_device(tiles[0].whole_card(), Backend::level_zero, tiles)).is_composite =
            tiles.size() > 1;
}

std::vector<DeviceId> level_zero_leaves(const Node& node, const Environment& environment) {
    return concatenated(level_zero_cards(node, environment), [&](int card) { return node.leaves({card}); });
}

/// The view stands for FLAT. Says what would be otherwise under COMPOSITE.
void report_unknown_hierarchy(const Node& node, const Environment& environment, const std::vector<DeviceId>& leaves,
                              const std::vector<DeviceId>& kept, View& view) {
    View other;
    other.hierarchy = Hierarchy::composite;
    const auto mask = environment.get(variable::ze_mask);
    const bool same_leaves = is_unset_for_driver(mask) || read_ze_mask(node, leaves, *mask, other) == kept;
    if (same_leaves && cards_of(kept).size() == kept.size()) return;
    view.order_known = false;
    view.devices_known = same_leaves && !selector_counts(environment);
    view.findings.push_back({"hierarchy_unknown",
                             "the hierarchy is unknown: with Max-series cards beside others, the driver's default "
                             "depends on which it happens to open first; FLAT is shown",
                             "set ZE_FLAT_DEVICE_HIERARCHY to FLAT or COMPOSITE", variable::hierarchy});
}

/// Where a card's family stands in the list. A discrete card that is not known here is taken to be new.
int family_rank(const Card& card) {
    const auto family = card.integrated ? IntelFamily::integrated : intel_family(card.device_id);
    return family ? static_cast<int>(*family) : -1;
}

/// Each family has a driver of its own, which is a platform to SYCL.
void list_by_family(const Node& node, const Environment& environment, View& view) {
    const auto rank = [&](const Device& device) { return family_rank(node.card(*device.id)); };
    for (auto* devices : {&view.devices, &view.composites}) {
        for (auto& device : *devices) device.platform = rank(device);
        std::ranges::stable_sort(*devices, {}, &Device::platform);
    }
    const auto is_known_discrete = [&](const Device& device) {
        return device.platform >= 0 && !node.card(*device.id).integrated;
    };
    if (view.devices.empty() || view.devices.front().platform >= 0 ||
        std::ranges::none_of(view.devices, is_known_discrete))
        return;
    view.order_known = false;
    view.devices_known = view.devices_known && !selector_counts(environment);
    view.findings.push_back(
        {"family_unknown",
         fmt::format("Intel's driver lists cards by family, and that of {} is not known here; it is shown first",
                     view.devices.front().id->whole_card().name()),
         "ask the driver with `tilebind ls --live`"});
}

/// The view follows the driver, which lists them.
void report_cards_that_sycl_drops(View& view) {
    std::vector<DeviceId> dropped;
    for (const auto& device : view.devices)
        if (!device.is_component && holds(view.composites, device.platform, &Device::platform))
            dropped.push_back(*device.id);
    if (!dropped.empty())
        view.findings.push_back(trap("sycl_drops_card", variable::hierarchy, "COMBINED",
                                     fmt::format("hides {} from SYCL programs: DPC++ drops a card without tiles beside "
                                                 "composite devices of its family",
                                                 joined_names(dropped, ", ")),
                                     "set ZE_FLAT_DEVICE_HIERARCHY=FLAT"));
}

void show_level_zero(const Node& node, const Environment& environment, View& view) {
    const auto leaves = level_zero_leaves(node, environment);
    if (leaves.empty()) return;
    view.hierarchy = read_hierarchy(node, environment, cards_of(leaves), view);
    const auto mask = environment.get(variable::ze_mask);
    if (mask == "")
        view.findings.push_back(trap("mask_empty", variable::ze_mask, "",
                                     "hides nothing: an empty mask shows every device",
                                     "unset it, or check the script that was to fill it in"));
    const auto kept = is_unset_for_driver(mask) ? leaves : read_ze_mask(node, leaves, *mask, view);
    hide_rest(view, leaves, kept, variable::ze_mask);
    if (!view.hierarchy_known) report_unknown_hierarchy(node, environment, leaves, kept, view);

    const auto cards = cards_of(kept);
    const auto slices = read_slices(node, environment, cards, view);
    auto first = kept.begin();
    for (std::size_t i = 0; i < cards.size(); ++i) {
        const auto last = std::find_if(first, kept.end(), [&](DeviceId leaf) { return leaf.card != cards[i]; });
        show_card({std::exchange(first, last), last}, slices[i], view);
    }
    list_by_family(node, environment, view);
    report_cards_that_sycl_drops(view);
}

std::string hierarchy_effect(const ExplainedView& at) {
    constexpr std::array meanings{"each tile is a device, and cards do not show",
                                  "each card is a device, with its tiles as sub-devices",
                                  "each tile is a device, and each card a composite device"};
    if (!at.view.hierarchy_known) return "is ignored, and the default is unknown";
    return fmt::format("{} applies: {}", name_of(*at.view.hierarchy),
                       meanings.at(static_cast<std::size_t>(*at.view.hierarchy)));
}

std::string ze_mask_effect(const ExplainedView& at) {
    if (!at.view.hierarchy_known)
        return "counts tiles or cards, since the hierarchy is unknown. Under FLAT it " + at.hides(variable::ze_mask);
    return fmt::format("counts {} ({}{}) and {}", at.view.hierarchy == Hierarchy::composite ? "cards" : "tiles",
                       name_of(*at.view.hierarchy), chosen_hierarchy(at.environment) ? "" : ", the default here",
                       at.hides(variable::ze_mask));
}

std::string ze_order_effect(const ExplainedView& at) {
    const auto name = [](int card) { return DeviceId{card}.name(); };
    return "the mask counts the cards as " + joined(level_zero_cards(at.node, at.environment), ", ", name);
}

std::string slices_effect(const ExplainedView& at) {
    if (!at.view.stopped.empty()) return "lets no Intel GPU start";
    std::vector<std::string> divided;
    for (const auto& [card, count] : slices_by_card(at.view))
        divided.push_back(fmt::format("{} into {}", DeviceId{card}.name(), count));
    if (divided.empty()) return "divides no visible Max-series card";
    return fmt::format("divides each tile of {} compute slices", fmt::join(divided, ", "));
}

std::optional<std::string> level_zero_effect(const ExplainedView& at, std::string_view name) {
    if (name == variable::hierarchy) return hierarchy_effect(at);
    if (name == variable::ze_mask) return ze_mask_effect(at);
    if (name == variable::ze_pci_order) return ze_order_effect(at);
    if (name == variable::slices) return slices_effect(at);
    return std::nullopt;
}

/// hwloc numbers the roots that the driver lists under COMPOSITE.
std::optional<std::string> level_zero_hwloc_number(const Node& node, DeviceId device) {
    auto cards = level_zero_cards(node, {});
    std::ranges::stable_sort(cards, {}, [&](int card) { return family_rank(node.cards[card]); });
    const auto number = place_in(cards, device.card);
    return number && device.part >= 0 ? fmt::format("{}.{}", *number, device.part) : number;
}

}  // namespace

std::optional<Hierarchy> chosen_hierarchy(const Environment& environment) {
    return enum_named<Hierarchy>(environment.get(variable::hierarchy).value_or(""));
}

std::vector<int> level_zero_cards(const Node& node, const Environment& environment) {
    auto cards = open_cards(node, Vendor::intel);
    if (leading_number(environment.get(variable::ze_pci_order).value_or(""), 10).value_or(0) == 0)
        std::stable_partition(cards.begin(), cards.end(), [&](int index) { return !node.cards[index].integrated; });
    return cards;
}

const Runtime level_zero_runtime{
    .backend = Backend::level_zero,
    .mask = variable::ze_mask,
    .keeps_mask_order = false,
    .counted = level_zero_leaves,
    .show = show_level_zero,
    .write = write_ze_mask,
    .effect = level_zero_effect,
    .hwloc_number = level_zero_hwloc_number,
};

}  // namespace tilebind
