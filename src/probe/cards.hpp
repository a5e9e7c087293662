#pragma once

#include <optional>
#include <string>

#include "tilebind/node.hpp"

namespace tilebind {

/// The vendor of a PCI function that is a GPU; empty for BMC display chips and other accelerators.
std::optional<Vendor> gpu_vendor(int vendor_id, int device_id, int class_id);
Card make_card(Vendor vendor, std::string pci, int device_id, CpuSet cpus);
/// Gives the card `count` parts, or none if it is one device.
void set_parts(Card& card, PartKind kind, int count);
void sort_cards(Node& node);
/// Forgets UUIDs that are blank or shared, since a mask written with one would name another device.
void drop_unusable_uuids(Node& node);

}  // namespace tilebind
