// ZEX_NUMBER_OF_CCS. Each card reads the whole value by its own product's syntax, and one that cannot stops them all.
#include "base/text.hpp"
#include "node/max_series.hpp"
#include "view/level_zero.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr const char* pairs_advice = "write card:count pairs with counts of 1, 2 or 4, as in ZEX_NUMBER_OF_CCS=0:4,1:4";

/// One card's reading of the value.
struct SliceReading {
    std::optional<std::uint32_t> count;
    std::string objection;  ///< Why the driver gives up; empty if it does not.
    bool dies = false;
};

SliceReading read_slice_pairs(std::string_view value, std::uint32_t index) {
    SliceReading reading;
    for (const auto entry : driver_split(value, ',')) {
        const auto halves = driver_split(entry, ':');
        if (halves.size() < 2) return {{}, fmt::format("a Max-series card takes no entry like {}", shown(entry))};
        const auto card = driver_number(halves[0]);
        if (card && card != index) continue;
        const auto count = driver_number(halves[1]);
        if (!card || !count) return {{}, fmt::format("the driver cannot read {}", shown(entry)), true};
        if (count == 0U) return {{}, fmt::format("{} asks for no slice at all", shown(entry))};
        reading.count = std::min(*count, reading.count.value_or(*count));
    }
    return reading;
}

SliceReading read_slice_number(std::string_view value) {
    if (all_digits(value) && !driver_number(value)) return {{}, "the driver cannot read so large a number", true};
    if (all_digits(value) && driver_number(value) != 0U) return {};
    return {{}, "a card outside the Max series takes one number above 0"};
}

std::string slices_advice(const Node& node, const std::vector<int>& cards) {
    const auto is_max = [&](int card) { return node.cards[card].is_max_series(); };
    if (std::ranges::all_of(cards, is_max)) return pairs_advice;
    if (std::ranges::none_of(cards, is_max)) return "unset it, or give one number, as in ZEX_NUMBER_OF_CCS=2";
    return "unset it, or mask the cards of one kind away: no value suits both";
}

}  // namespace

std::vector<int> read_slices(const Node& node, const Environment& environment, const std::vector<int>& cards,
                             View& view) {
    std::vector<int> slices(cards.size(), 1);
    const auto value = environment.get(variable::slices);
    if (is_unset_for_driver(value)) return slices;
    std::optional<Finding> stop;
    std::optional<std::uint32_t> odd_count;
    for (std::uint32_t index = 0; index < cards.size(); ++index) {
        const auto reading =
            node.cards[cards[index]].is_max_series() ? read_slice_pairs(*value, index) : read_slice_number(*value);
        if (reading.dies && !stop)
            view.failure = trap("slices_unreadable", variable::slices, *value,
                                "kills the program: " + reading.objection, slices_advice(node, cards));
        if (!reading.objection.empty() && !stop)
            stop = trap(slices_stop_the_driver, variable::slices, *value,
                        "lets no Intel GPU start, from driver 26.01: " + reading.objection, slices_advice(node, cards));
        const auto count = reading.count.value_or(1);
        slices[index] = static_cast<int>(std::min<std::uint32_t>(count, max_slices_per_tile));
        if (count != 1 && !divides_a_tile(static_cast<int>(count))) odd_count = count;
    }
    if (view.failure) return slices;
    if (stop)
        view.findings.push_back(*stop);
    else if (odd_count)
        view.findings.push_back(
            trap("slices_ignored", variable::slices, *value,
                 fmt::format("asks for {} slices, and a tile divides evenly into 2 or at most 4", *odd_count),
                 pairs_advice));
    return slices;
}

// The variable counts the cards that the mask leaves, so an inherited one is renumbered.
void write_slices(const MaskStyle& style, const std::vector<int>& cards, Variables& variables) {
    const auto inherited = style.environment.get(variable::slices);
    if (cards.empty() || (style.slices == 0 && is_unset_for_driver(inherited))) return;
    std::vector<std::string> pairs;
    std::optional<int> other;
    for (int index = 0; index < count_of(cards); ++index) {
        const auto before = style.inherited_slices.find(cards[index]);
        const int count = style.slices > 0 ? style.slices : before != style.inherited_slices.end() ? before->second : 1;
        if (style.node.cards[cards[index]].is_max_series())
            pairs.push_back(fmt::format("{}:{}", index, count));
        else
            other = cards[index];
    }
    if (other && !pairs.empty() && style.slices > 0)
        refuse(
            "Intel's driver divides no tile into slices while it also shows {}, which is outside the Max series; use "
            "--see own",
            DeviceId{*other}.name());
    if (!other)
        variables.emplace_back(variable::slices, joined(pairs, ","));
    else if (!is_unset_for_driver(inherited) && (!pairs.empty() || !read_slice_number(*inherited).objection.empty()))
        variables.emplace_back(variable::slices, "default");
}

}  // namespace tilebind
