// ZE_AFFINITY_MASK, read and written.
#include <cerrno>
#include <cstdlib>
#include <set>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/level_zero.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

class MaskReader {
  public:
    MaskReader(const Node& node, const std::vector<DeviceId>& leaves, View& view)
        : node_(node), cards_(cards_of(leaves)), leaves_(leaves), view_(view) {}

    /// The leaves that remain, in the driver's order.
    std::vector<DeviceId> apply(std::string_view mask) {
        mask_ = mask;
        for (const auto entry : driver_split(mask, ','))
            if (!read_entry(entry)) {
                view_.failure = trap(
                    "mask_unreadable", variable::ze_mask, mask,
                    fmt::format("kills the program: the driver cannot read the entry {}", shown(entry)), rewritten());
                return {};
            }
        auto kept = filtered(leaves_, [&](DeviceId leaf) { return holds(named_, leaf); });
        check_order(kept);
        return kept;
    }

  private:
    [[nodiscard]] bool counts_cards() const { return view_.hierarchy == Hierarchy::composite; }
    [[nodiscard]] std::string rewritten() const {
        const auto list = intended_list(mask_);
        const auto entries = joined(split(list, ','), ",", [](std::string_view entry) {
            return entry.substr(0, entry.find('.', entry.find('.') + 1));
        });
        return fmt::format("set {}={}", variable::ze_mask, entries);
    }

    void report(const char* kind, std::string_view message, auto&& fix) {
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
        return tiles.empty() ? "0" : joined(tiles, ",");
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
        add_once(named_, leaves_[*first]);
        return true;
    }

    bool read_card_entry(std::string_view entry, const std::vector<std::string_view>& levels,
                         const std::vector<DeviceId>& tiles) {
        if (levels.size() == 1) {
            for (const auto tile : tiles) add_once(named_, tile);
            return true;
        }
        const auto tile = driver_number(levels[1]);
        if (!tile || (levels.size() > 3 && *tile < tiles.size())) return false;
        check_spelling(levels[1], *tile);
        if (levels.size() > 2)
            report("mask_slice_entry",
                   fmt::format("has the entry {}, which is skipped: a mask names no slice", shown(entry)),
                   [] { return std::string("name the tile, or use `tilebind run --per slice`"); });
        else if (*tile >= tiles.size())
            report_range(entry);
        else
            add_once(named_, tiles[*tile]);
        return true;
    }

    void check_order(const std::vector<DeviceId>& kept) {
        if (named_ == kept) return;
        report("mask_order_ignored",
               fmt::format("does not reorder devices: its order is ignored, and they appear as {}",
                           joined_names(kept, ", ")),
               [] { return std::string("write the entries in ascending order and choose by index in the program"); });
    }

    const Node& node_;
    std::vector<int> cards_;
    const std::vector<DeviceId>& leaves_;
    View& view_;
    std::string_view mask_;
    std::vector<DeviceId> named_;
    std::set<std::string_view> reported_;
};

std::string composite_mask(const MaskJob& job, const std::vector<DeviceId>& tiles) {
    const auto cards = cards_of(job.counted);
    std::vector<std::string> entries;
    for (const int card : cards_of(tiles)) {
        const auto number = index_of(cards, card);
        const auto own = filtered(tiles, [&](DeviceId tile) { return tile.card == card; });
        if (own.size() >= job.style.node.cards[card].parts.size())
            entries.push_back(std::to_string(number));
        else
            for (const auto tile : own) entries.push_back(fmt::format("{}.{}", number, tile.part));
    }
    return joined(entries, ",");
}

}  // namespace

std::optional<std::uint32_t> driver_number(std::string_view text) {
    const std::string terminated(text);
    char* stop = nullptr;
    errno = 0;
    const auto number = std::strtoull(terminated.c_str(), &stop, 0);
    if (stop == terminated.c_str() || errno == ERANGE) return std::nullopt;
    return static_cast<std::uint32_t>(number);
}

bool is_unset_for_driver(std::optional<std::string_view> value) {
    return !value || value->empty() || value == "default";
}

std::vector<int> cards_of(const std::vector<DeviceId>& leaves) {
    std::vector<int> cards;
    for (const auto leaf : leaves)
        if (cards.empty() || cards.back() != leaf.card) cards.push_back(leaf.card);
    return cards;
}

std::vector<DeviceId> read_ze_mask(const Node& node, const std::vector<DeviceId>& counted, std::string_view mask,
                                   View& view) {
    return MaskReader(node, counted, view).apply(mask);
}

void write_ze_mask(const MaskJob& job, Variables& variables) {
    const auto& style = job.style;
    auto numbers = transformed(job.leaves, [&](DeviceId leaf) { return job.number_of(leaf); });
    // Several slices of one tile name it once.
    sort_unique(numbers);
    const auto tiles = transformed(numbers, [&](int number) { return job.counted.at(number); });
    // An empty mask shows everything; one that names no device shows nothing.
    auto mask = tiles.empty()                             ? std::to_string(job.counted.size())
                : style.hierarchy == Hierarchy::composite ? composite_mask(job, tiles)
                                                          : joined(numbers, ",");
    if (job.mask_all || tiles.size() < job.counted.size() || style.environment.has(variable::ze_mask))
        variables.emplace_back(variable::ze_mask, std::move(mask));
    variables.emplace_back(variable::hierarchy, name_of(style.hierarchy));
    // Old drivers sort by bus only when told to. Telling them must not renumber an integrated GPU.
    if (std::ranges::is_sorted(job.counted)) variables.emplace_back(variable::ze_pci_order, "1");
    write_slices(style, cards_of(tiles), variables);
}

}  // namespace tilebind
