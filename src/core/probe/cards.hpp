#pragma once

#include <optional>
#include <string>

#include "node/vendors.hpp"

namespace tilebind {

/// The vendor of a PCI function that is a GPU; empty for BMC display chips and other accelerators.
std::optional<Vendor> gpu_vendor(int vendor_id, int device_id, int class_id);
Card make_card(Vendor vendor, std::string pci, int device_id, CpuSet cpus);
/// Gives the card `count` parts, or none if it is one device.
void set_parts(Card& card, int count);
/// Open without an obstacle, else denied.
void set_access(Card& card, std::optional<Obstacle> obstacle);
void sort_cards(Node& node);
/// Sets aside UUIDs that are blank or shared, since a mask written with one would name another device.
void drop_unusable_uuids(Node& node);

}  // namespace tilebind
