#include "live/sysman.hpp"

#include <map>

#include "base/lists.hpp"

namespace tilebind {
namespace {

/// With this set, as SYCL's runtime sets it, core handles are Sysman's too, and zesInit must not be called.
bool shares_core_handles() { return Environment::current().get("ZES_ENABLE_SYSMAN") == "1"; }

/// Sysman lists physical cards in an order of its own, whatever the mask.
std::vector<ze::Handle> sysman_cards(const LevelZero& level_zero) {
    std::vector<ze::Handle> cards;
    if (shares_core_handles()) {
        for (const auto& root : level_zero.roots()) cards.push_back(level_zero.with_uuid(root.uuid));
    } else if (level_zero.library().call("zesInit", std::uint32_t{0}) == 0) {
        for (auto* driver : level_zero.list("zesDriverGet")) append(cards, level_zero.list("zesDeviceGet", driver));
    }
    return cards;
}

template <class Result, class... Arguments>
std::optional<Result> ask(const LevelZero& level_zero, const char* function, ze::Handle handle,
                          Arguments... arguments) {
    Result result{};
    if (level_zero.library().call(function, handle, arguments..., &result) != 0) return std::nullopt;
    return result;
}

std::string sysman_address(const LevelZero& level_zero, ze::Handle card) {
    const auto pci = ask<ze::SysmanPciProperties>(level_zero, "zesDevicePciGetProperties", card);
    return pci ? address_at(pci->place) : "";
}

ze::Handle sysman_card_of(const LevelZero& level_zero, ze::Handle device) {
    const auto card_part = [](const ze::DeviceProperties& properties) { return uuid_of(properties).substr(0, 30); };
    const auto pci = level_zero.pci(device);
    const auto uuid = card_part(level_zero.properties(device));
    for (auto* card : sysman_cards(level_zero)) {
        if (const auto address = sysman_address(level_zero, card); !pci.empty() && !address.empty()) {
            if (address == pci) return card;
            continue;
        }
        const auto properties = ask<ze::SysmanDeviceProperties>(level_zero, "zesDeviceGetProperties", card);
        if (properties && card_part(properties->core) == uuid) return card;
    }
    return nullptr;
}

std::vector<std::string> throttle_names(std::uint32_t flags) {
    constexpr std::array<std::pair<std::uint32_t, const char*>, 7> reasons{{{0x1, "power_cap"},
                                                                            {0x4, "current_limit"},
                                                                            {0x8, "thermal_limit"},
                                                                            {0x10, "psu_alert"},
                                                                            {0x20, "sw_range"},
                                                                            {0x40, "hw_range"},
                                                                            {~0x7dU, "other"}}};
    std::vector<std::string> names;
    for (const auto& [bits, name] : reasons)
        if ((flags & bits) != 0) names.emplace_back(name);
    return names;
}

}  // namespace

Telemetry read_telemetry(const LevelZero& level_zero, ze::Handle device, const std::vector<int>& tiles) {
    Telemetry telemetry;
    auto* card = sysman_card_of(level_zero, device);
    if (card == nullptr) return telemetry;
    const auto is_own = [&](const auto& part) {
        return part &&
               (tiles.empty() || part->on_sub_device == 0 || holds(tiles, static_cast<int>(part->sub_device_id)));
    };

    for (auto* module : level_zero.list("zesDeviceEnumMemoryModules", card)) {
        const auto state = ask<ze::SysmanMemoryState>(level_zero, "zesMemoryGetState", module);
        if (state && is_own(ask<ze::SysmanMemoryProperties>(level_zero, "zesMemoryGetProperties", module)))
            telemetry.free_memory = telemetry.free_memory.value_or(0) + static_cast<std::int64_t>(state->free);
    }
    std::optional<std::uint32_t> throttled;
    for (auto* domain : level_zero.list("zesDeviceEnumFrequencyDomains", card)) {
        const auto properties = ask<ze::SysmanFrequencyProperties>(level_zero, "zesFrequencyGetProperties", domain);
        const auto state = ask<ze::SysmanFrequencyState>(level_zero, "zesFrequencyGetState", domain);
        if (state && is_own(properties) && properties->type == ze::gpu_frequency_domain)
            throttled = throttled.value_or(0) | state->throttle_reasons;
    }
    if (throttled) telemetry.throttle_reasons = throttle_names(*throttled);

    // Sysman's -1 means unknown.
    for (auto* fan : level_zero.list("zesDeviceEnumFans", card))
        if (const int speed = ask<std::int32_t>(level_zero, "zesFanGetState", fan, ze::percent).value_or(-1);
            speed >= 0)
            telemetry.fan_speed = std::max<std::int64_t>(telemetry.fan_speed.value_or(0), speed);
    for (auto* domain : level_zero.list("zesDeviceEnumPowerDomains", card)) {
        const auto power = ask<ze::SysmanPowerProperties>(level_zero, "zesPowerGetProperties", domain);
        if (!power || power->on_sub_device != 0) continue;
        if (power->min_limit >= 0) telemetry.min_power_limit = power->min_limit;
        if (power->max_limit >= 0) telemetry.max_power_limit = power->max_limit;
        break;
    }
    return telemetry;
}

std::vector<Link> read_xe_links(const LevelZero& level_zero, const Node& node) {
    using End = std::pair<std::uint32_t, std::uint32_t>;
    std::map<End, DeviceId> ends;
    std::vector<std::pair<DeviceId, ze::SysmanPortState>> ports;
    for (auto* card : sysman_cards(level_zero)) {
        const auto address = sysman_address(level_zero, card);
        const auto own = std::ranges::find(node.cards, address, &Card::pci);
        if (address.empty() || own == node.cards.end()) continue;
        for (auto* port : level_zero.list("zesDeviceEnumFabricPorts", card)) {
            const auto properties = ask<ze::SysmanPortProperties>(level_zero, "zesFabricPortGetProperties", port);
            const auto state = ask<ze::SysmanPortState>(level_zero, "zesFabricPortGetState", port);
            if (!properties || !state || (state->status != ze::port_healthy && state->status != ze::port_degraded))
                continue;
            const DeviceId device{static_cast<int>(own - node.cards.begin()),
                                  properties->on_sub_device != 0 && !own->parts.empty()
                                      ? static_cast<int>(properties->sub_device_id)
                                      : -1};
            ends[{properties->id.fabric, properties->id.attach}] = device;
            ports.emplace_back(device, *state);
        }
    }
    constexpr std::int64_t bits_per_megabyte = 8'000'000;
    std::map<std::pair<DeviceId, DeviceId>, std::uint64_t> bandwidth;
    for (const auto& [device, state] : ports)
        if (const auto other = ends.find({state.remote.fabric, state.remote.attach});
            other != ends.end() && device.card < other->second.card)
            bandwidth[{device, other->second}] +=
                std::max<std::int64_t>(1, state.transmit.bits_per_second * state.transmit.lanes / bits_per_megabyte);
    std::vector<Link> links;
    links.reserve(bandwidth.size());
    for (const auto& [pair, total] : bandwidth) links.push_back({pair.first, pair.second, total});
    return links;
}

}  // namespace tilebind
