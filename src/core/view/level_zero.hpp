#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "view/vendors.hpp"

// What the files on Intel's driver share.
namespace tilebind {

/// The driver reads numbers as C does, in any base, and keeps 32 bits. It dies on anything else.
std::optional<std::uint32_t> driver_number(std::string_view text);
bool is_unset_for_driver(std::optional<std::string_view> value);

/// The leaves that ZE_AFFINITY_MASK leaves of `counted` under the view's hierarchy, in the same order.
std::vector<DeviceId> read_ze_mask(const Node& node, const std::vector<DeviceId>& counted, std::string_view mask,
                                   View& view);
void write_ze_mask(const MaskJob& job, Variables& variables);

/// Slices per tile for each of the cards that the mask left, which are what ZEX_NUMBER_OF_CCS counts.
std::vector<int> read_slices(const Node& node, const Environment& environment, const std::vector<int>& cards,
                             View& view);
void write_slices(const MaskStyle& style, const std::vector<int>& cards, Variables& variables);

/// The cards of some leaves, in their order.
std::vector<int> cards_of(const std::vector<DeviceId>& leaves);

}  // namespace tilebind
