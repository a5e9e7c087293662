#pragma once

#include <array>
#include <optional>

#include "node/max_series.hpp"

namespace tilebind {

/// In the order in which Intel's driver lists them: discrete first, and the newest first.
enum class IntelFamily { crescent_island, battlemage, max, alchemist, dg1, integrated };

/// Empty for a PCI device id that is not known here.
constexpr std::optional<IntelFamily> intel_family(int device_id) {
    struct Ids {
        int first;
        int last;
        IntelFamily family;
    };
    using enum IntelFamily;
    constexpr std::array known{
        Ids{0x674c, 0x6750, crescent_island},
        Ids{0xe202, 0xe223, battlemage},
        Ids{0x4f80, 0x4f88, alchemist},
        Ids{0x5690, 0x56c2, alchemist},
        Ids{0x4905, 0x4909, dg1},
        Ids{0x9a40, 0x9af8, integrated},  // Tiger Lake
        Ids{0x4c80, 0x4c9a, integrated},  // Rocket Lake
        Ids{0x4626, 0x46d4, integrated},  // Alder Lake
        Ids{0xa720, 0xa7ad, integrated},  // Raptor Lake
        Ids{0x7d40, 0x7dd5, integrated},  // Meteor Lake and Arrow Lake
        Ids{0x6420, 0x64b0, integrated},  // Lunar Lake
        Ids{0xb080, 0xb0b0, integrated},  // Panther Lake
    };
    if (max_series_tiles(device_id) > 0) return max;
    for (const auto& ids : known)
        if (device_id >= ids.first && device_id <= ids.last) return ids.family;
    return std::nullopt;
}

}  // namespace tilebind
