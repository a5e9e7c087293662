#include "place/strength.hpp"

#include "base/lists.hpp"

namespace tilebind {

std::vector<int> weakness_of_cards(const Node& node) {
    const auto is_known = [&](std::uint64_t Card::*size) {
        return std::ranges::all_of(node.cards, [&](const Card& card) { return card.*size > 0 || card.integrated; });
    };
    const bool has_memory = is_known(&Card::memory_bytes);
    const bool has_aperture = is_known(&Card::aperture_bytes);
    const auto kind_of = [](const Card& card) { return std::tie(card.vendor, card.device_id, card.model); };
    std::map<std::tuple<Vendor, int, std::string>, int> cards_of_kind;
    for (const auto& card : node.cards) ++cards_of_kind[kind_of(card)];

    const auto strengths = transformed(node.cards, [&](const Card& card) {
        // Equal cards differ by a little in the memory that they report.
        constexpr int gibibyte_bits = 30;
        const std::uint64_t window = has_aperture ? card.aperture_bytes : 0;
        const std::uint64_t size = has_memory ? card.memory_bytes >> gibibyte_bits : window;
        // NVIDIA's driver shows no UUID of a card that has never started, as one that has failed has not.
        const bool has_started = card.vendor != Vendor::nvidia || !card.uuid.empty();
        return std::tuple(size, cards_of_kind[kind_of(card)], has_started);
    });
    auto kinds = strengths;
    sort_unique(kinds);
    std::ranges::reverse(kinds);
    return transformed(strengths, [&](const auto& strength) { return index_of(kinds, strength); });
}

}  // namespace tilebind
