#pragma once

#include "probe/kernel_files.hpp"
#include "tilebind/node.hpp"

namespace tilebind {

void read_nvidia_card(Card& card, const KernelFiles& files);
void add_sandboxed_nvidia_cards(Node& node, const KernelFiles& files);
void read_amd_cards(Node& node, const KernelFiles& files);

}  // namespace tilebind
