// Intel's driver: hierarchy, then order, then mask, then compute slices.
#include <cstdint>
#include <set>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/max_series.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// The driver reads numbers as C does, in any base, and keeps 32 bits. It dies on anything else.
std::optional<std::uint32_t> driver_number(std::string_view text) {
    const auto number = leading_number(text, 0);
    if (!number) return std::nullopt;
    return static_cast<std::uint32_t>(*number);
}

/// A separator at the very end starts no further piece.
std::vector<std::string_view> driver_split(std::string_view text, char separator) {
    auto pieces = split(text, separator);
    if (!pieces.empty() && pieces.back().empty()) pieces.pop_back();
    return pieces;
}

bool is_unset_for_driver(std::optional<std::string_view> value) {
    return !value || value->empty() || value == "default";
}

Hierarchy read_hierarchy(const Node& node, const Environment& environment, const std::vector<int>& cards, View& view) {
    if (const auto chosen = chosen_hierarchy(environment)) return *chosen;
    const auto fallback = node.cards[*std::min_element(cards.begin(), cards.end())].is_max_series()
                              ? Hierarchy::flat
                              : Hierarchy::composite;
    if (const auto value = environment.get(variable::hierarchy)) {
        const auto meant = enum_named<Hierarchy>(upper(without(trim(*value), "\"'")));
        view.findings.push_back(trap(
            "hierarchy_ignored", variable::hierarchy, *value,
            fmt::format("is ignored, and {} applies: the driver knows FLAT, COMPOSITE and COMBINED, in upper case only",
                        name_of(fallback)),
            fmt::format("set {}={}", variable::hierarchy, name_of(meant.value_or(fallback)))));
    }
    return fallback;
}

class MaskReader {
  public:
    MaskReader(const Node& node, const std::vector<int>& cards, const std::vector<DeviceId>& leaves, View& view)
        : node_(node), cards_(cards), leaves_(leaves), view_(view) {}

    /// The leaves that remain, in the driver's order.
    std::vector<DeviceId> apply(std::string_view mask) {
        mask_ = mask;
        for (const auto entry : driver_split(mask, ','))
            if (!read_entry(entry)) {
                view_.failure = trap(
                    "mask_unreadable", variable::ze_mask, mask,
                    fmt::format("kills the program: the driver cannot read {} as a number", shown(entry)), rewritten());
                return {};
            }
        std::vector<DeviceId> kept;
        std::copy_if(leaves_.begin(), leaves_.end(), std::back_inserter(kept),
                     [&](DeviceId leaf) { return holds(named_, leaf); });
        check_order(kept);
        return kept;
    }

  private:
    [[nodiscard]] bool counts_cards() const { return view_.hierarchy == Hierarchy::composite; }
    [[nodiscard]] std::string rewritten() const {
        return fmt::format("set {}={}", variable::ze_mask, intended_list(mask_));
    }

    template <class Fix>
    void report(const char* kind, std::string_view message, Fix&& fix) {
        if (reported_.insert(kind).second)
            view_.findings.push_back(trap(kind, variable::ze_mask, mask_, message, fix()));
    }

    void report_range(std::string_view entry) {
        const auto count = counts_cards() ? cards_.size() : leaves_.size();
        report("mask_out_of_range", fmt::format("has the entry {}, which names no device and is skipped", shown(entry)),
               [&] {
                   return fmt::format(
                       "under {} this node has {}, numbered 0 to {}; a mask never counts within an inherited one",
                       name_of(*view_.hierarchy), counted(count, counts_cards() ? "card" : "tile"), count - 1);
               });
    }

    /// The mask that says under FLAT what this one says under COMPOSITE.
    [[nodiscard]] std::string flat_equivalent() const {
        std::vector<int> tiles;
        const auto entries = intended_list(mask_);
        for (const auto entry : split(entries, ',')) {
            auto id = parse_device_name("gpu" + std::string(entry));
            if (!id || id->card >= count_of(cards_)) continue;
            id->card = cards_[id->card];
            for (int i = 0; i < count_of(leaves_); ++i)
                if (id->without_slice().contains(leaves_[i])) tiles.push_back(i);
        }
        sort_unique(tiles);
        return tiles.empty() ? "0" : fmt::format("{}", fmt::join(tiles, ","));
    }

    void check_spelling(std::string_view level, std::uint32_t number) {
        const auto text = trim(level);
        if (text.starts_with('-') || text.starts_with("0x") || whole_number(text) == static_cast<int>(number)) return;
        report(all_digits(text) ? "mask_octal" : "mask_cut_short",
               fmt::format(
                   "is misread: the driver takes {} as {}, since {}", shown(level), number,
                   all_digits(text) ? "a leading zero means octal" : "it knows no ranges and only commas separate"),
               [&] { return rewritten(); });
    }

    bool read_entry(std::string_view entry) {
        const auto levels = driver_split(entry, '.');
        const auto first = levels.empty() ? std::nullopt : driver_number(levels[0]);
        if (!first) return false;
        check_spelling(levels[0], *first);
        if (!counts_cards() && levels.size() > 1) {
            report("mask_dotted_entry",
                   fmt::format("has the entry {}, which is skipped: under {} a mask numbers tiles over the whole node",
                               shown(entry), name_of(*view_.hierarchy)),
                   [&] {
                       return fmt::format("set {}={}, or keep the mask and set {}=COMPOSITE", variable::ze_mask,
                                          flat_equivalent(), variable::hierarchy);
                   });
            return true;
        }
        if (*first >= (counts_cards() ? cards_.size() : leaves_.size())) {
            report_range(entry);
            return true;
        }
        if (counts_cards()) return read_card_entry(entry, levels, node_.leaves({cards_[*first]}));
        name(leaves_[*first]);
        return true;
    }

    bool read_card_entry(std::string_view entry, const std::vector<std::string_view>& levels,
                         const std::vector<DeviceId>& tiles) {
        if (levels.size() == 1) {
            for (const auto tile : tiles) name(tile);
            return true;
        }
        const auto tile = driver_number(levels[1]);
        if (!tile) return false;
        check_spelling(levels[1], *tile);
        if (levels.size() > 2)
            report("mask_slice_entry",
                   fmt::format("has the entry {}, which is skipped: a mask names no slice", shown(entry)),
                   [] { return std::string("name the tile, or use `tilebind run --per slice`"); });
        else if (*tile >= tiles.size())
            report_range(entry);
        else
            name(tiles[*tile]);
        return true;
    }

    void name(DeviceId leaf) {
        if (!holds(named_, leaf)) named_.push_back(leaf);
    }

    void check_order(const std::vector<DeviceId>& kept) {
        if (named_ == kept) return;
        report("mask_order_ignored",
               fmt::format("does not reorder devices: its order is ignored, and they appear as {}",
                           joined_names(kept, ", ")),
               [] { return std::string("write the entries in ascending order and choose by index in the program"); });
    }

    const Node& node_;
    const std::vector<int>& cards_;
    const std::vector<DeviceId>& leaves_;
    View& view_;
    std::string_view mask_;
    std::vector<DeviceId> named_;
    std::set<std::string_view> reported_;
};

/// Slices per tile for each of the cards that the mask left, which are what the variable counts.
std::vector<int> read_slices(const Environment& environment, std::size_t cards, View& view) {
    std::vector<int> slices(cards, 1);
    const auto value = environment.get(variable::slices);
    if (is_unset_for_driver(value)) return slices;
    const auto fix = fmt::format("write card:count pairs with counts of 1, 2 or 4, as in {}=0:4,1:4", variable::slices);
    std::optional<std::string_view> ignored;
    for (const auto entry : driver_split(*value, ',')) {
        const auto halves = driver_split(entry, ':');
        const auto card = halves.empty() ? std::nullopt : driver_number(halves[0]);
        const auto count = halves.size() > 1 ? driver_number(halves[1]) : 0;
        if (!card || !count) {
            view.failure = trap("slices_unreadable", variable::slices, *value,
                                fmt::format("kills the program: the driver cannot read {}", shown(entry)), fix);
            return slices;
        }
        if (*count != 1 && !divides_a_tile(static_cast<int>(*count)))
            ignored = entry;
        else if (*card < cards)
            slices[*card] = static_cast<int>(*count);
    }
    if (ignored)
        view.findings.push_back(trap("slices_ignored", variable::slices, *value,
                                     fmt::format("has the entry {}, which divides no Max-series card", shown(*ignored)),
                                     fix));
    return slices;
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

}  // namespace

std::optional<Hierarchy> chosen_hierarchy(const Environment& environment) {
    return enum_named<Hierarchy>(environment.get(variable::hierarchy).value_or(""));
}

std::vector<int> level_zero_cards(const Node& node, const Environment& environment) {
    std::vector<int> cards;
    for (int index = 0; index < count_of(node.cards); ++index)
        if (node.cards[index].vendor == Vendor::intel && node.cards[index].access == Access::open)
            cards.push_back(index);
    if (leading_number(environment.get(variable::ze_pci_order).value_or(""), 10).value_or(0) == 0)
        std::stable_partition(cards.begin(), cards.end(), [&](int index) { return !node.cards[index].integrated; });
    return cards;
}

void show_level_zero(const Node& node, const Environment& environment, View& view) {
    const auto cards = level_zero_cards(node, environment);
    if (cards.empty()) return;
    view.hierarchy = read_hierarchy(node, environment, cards, view);
    std::vector<DeviceId> leaves;
    for (const int card : cards)
        for (const auto leaf : node.leaves({card})) leaves.push_back(leaf);

    const auto mask = environment.get(variable::ze_mask);
    if (mask == "")
        view.findings.push_back(trap("mask_empty", variable::ze_mask, "",
                                     "hides nothing: an empty mask shows every device",
                                     "unset it, or check the script that was to fill it in"));
    const auto kept = is_unset_for_driver(mask) ? leaves : MaskReader(node, cards, leaves, view).apply(*mask);
    hide_rest(view, leaves, kept, variable::ze_mask);

    std::vector<std::vector<DeviceId>> by_card;
    for (const auto leaf : kept) {
        if (by_card.empty() || by_card.back().front().card != leaf.card) by_card.emplace_back();
        by_card.back().push_back(leaf);
    }
    const auto is_max = [&](const auto& tiles) { return node.card(tiles[0]).is_max_series(); };
    const auto slices = std::any_of(by_card.begin(), by_card.end(), is_max)
                            ? read_slices(environment, by_card.size(), view)
                            : std::vector(by_card.size(), 1);
    for (std::size_t i = 0; i < by_card.size(); ++i) show_card(by_card[i], is_max(by_card[i]) ? slices[i] : 1, view);
}

}  // namespace tilebind
