#pragma once

namespace tilebind {

/// The tiles of the Data Center GPU Max model with this PCI device id; 0 for any other id.
constexpr int max_series_tiles(int device_id) {
    if (device_id == 0x0BD0 || device_id == 0x0B69 || (device_id >= 0x0BD4 && device_id <= 0x0BD8)) return 2;
    if (device_id == 0x0B6E || (device_id >= 0x0BD9 && device_id <= 0x0BDB)) return 1;
    return 0;
}

inline constexpr int max_slices_per_tile = 4;
constexpr bool divides_a_tile(int slices) { return slices == 2 || slices == max_slices_per_tile; }

}  // namespace tilebind
