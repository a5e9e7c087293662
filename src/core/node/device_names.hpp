#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tilebind/node.hpp"

namespace tilebind {

/// Reads "gpu2.1" in any letter case; empty for other text. Does not check that the device exists.
std::optional<DeviceId> parse_device_name(std::string_view text);
/// As above, and a slice of a card without tiles loses the tile number that its name carries.
std::optional<DeviceId> parse_device_name(const Node& node, std::string_view text);
/// A list as `joined_names` writes it; empty if any entry is no device of the node.
std::optional<std::vector<DeviceId>> parse_device_names(const Node& node, std::string_view list);
std::string joined_names(const std::vector<DeviceId>& devices, std::string_view separator = ",");
/// Without the case, dashes and prefix in which tools differ.
std::string bare_uuid(std::string_view uuid);
std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function);

}  // namespace tilebind
