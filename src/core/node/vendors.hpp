#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "base/lists.hpp"
#include "tilebind/node.hpp"

namespace tilebind {

/// What is particular to a GPU vendor's hardware. `probe`, `view` and `live` each have a table of their own.
struct VendorFacts {
    Vendor vendor;
    std::string_view title;
    int pci_id;
    PartKind parts;
    bool joins_parts;               ///< Whether its runtime can show the parts of a card as one device.
    std::string_view hwloc_prefix;  ///< Of the OS devices that hwloc gives its cards and parts.
};

inline constexpr std::array vendor_facts{
    VendorFacts{Vendor::intel, "Intel", 0x8086, PartKind::tile, true, "ze"},
    VendorFacts{Vendor::nvidia, "NVIDIA", 0x10de, PartKind::mig, false, "nvml"},
    VendorFacts{Vendor::amd, "AMD", 0x1002, PartKind::partition, false, "rsmi"},
};

template <class Hooks>
struct VendorRow {
    Vendor vendor;
    const Hooks* hooks;
};
template <class Hooks>
VendorRow(Vendor, const Hooks*) -> VendorRow<Hooks>;

/// Asserted of every such table, so that a new vendor does not compile until each has its row.
template <class Table>
constexpr bool has_every_vendor(const Table& table) {
    for (std::size_t i = 0; i < table.size(); ++i)
        if (table[i].vendor != static_cast<Vendor>(i)) return false;
    return table.size() == enum_names<Vendor>.size();
}
static_assert(has_every_vendor(vendor_facts));

constexpr const VendorFacts& facts_of(Vendor vendor) { return vendor_facts.at(static_cast<std::size_t>(vendor)); }

inline std::vector<int> open_cards(const Node& node, Vendor vendor) {
    return indices_where(node.cards.size(), [&](int card) {
        return node.cards[card].vendor == vendor && node.cards[card].access == Access::open;
    });
}

inline bool has_card_of(const Node& node, Vendor vendor) { return holds(node.cards, vendor, &Card::vendor); }

}  // namespace tilebind
