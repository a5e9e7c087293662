#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "tilebind/health.hpp"

namespace tilebind {

void check_cards(const Node& node, const Node* reference, Health& health);
void check_nics(const Node& node, const Node* reference, Health& health);
/// `expected` is the reference's link, if there is one. Speeds count only where `keeps_speed`.
void check_link(const std::string& owner, const PcieLink& link, const PcieLink* expected, bool keeps_speed,
                Health& health);

/// "gpu2 at 0000:6c:00.0", or the name alone.
std::string with_address(const std::string& name, const std::string& pci);

template <class Item>
struct Pairing {
    std::vector<const Item*> expected;  ///< For each item that is there, its counterpart or null.
    std::vector<int> missing;           ///< Indices into the reference.
};

/// Pairs one to one, by each likeness in turn. Addresses come first, but a model has none and a lost switch shifts
/// them.
template <class Item>
Pairing<Item> pair_up(const std::vector<Item>& items, const std::vector<Item>& reference,
                      std::initializer_list<std::function<bool(const Item&, const Item&)>> likenesses) {
    Pairing<Item> pairing{std::vector<const Item*>(items.size()), indices_below(reference.size())};
    for (const auto& alike : likenesses)
        std::erase_if(pairing.missing, [&](int wanted) {
            for (std::size_t index = 0; index < items.size(); ++index)
                if (pairing.expected[index] == nullptr && alike(items[index], reference[wanted])) {
                    pairing.expected[index] = &reference[wanted];
                    return true;
                }
            return false;
        });
    return pairing;
}

}  // namespace tilebind
