#pragma once

#include <vector>

#include "tilebind/node.hpp"

namespace tilebind {

/// By card: 0 for the strongest, and more for each weaker kind. No driver is asked, so a card's strength is its memory
/// where that is known of all, and else the size of its PCI window. Of two kinds that tie, the rarer counts as weaker:
/// it is usually there to drive a display.
std::vector<int> weakness_of_cards(const Node& node);

}  // namespace tilebind
