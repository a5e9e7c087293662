#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "live/level_zero.hpp"

namespace tilebind {

/// What is empty, the driver does not report.
struct Telemetry {
    std::optional<std::int64_t> free_memory;
    std::optional<std::vector<std::string>> throttle_reasons;
    std::optional<std::int64_t> fan_speed;
    std::optional<std::int64_t> min_power_limit;
    std::optional<std::int64_t> max_power_limit;
};

/// Of the given tiles of a core device's card, or of all of it. Nothing if Sysman does not list that card.
Telemetry read_telemetry(const LevelZero& level_zero, ze::Handle device, const std::vector<int>& tiles);

std::vector<Link> read_xe_links(const LevelZero& level_zero, const Node& node);

}  // namespace tilebind
