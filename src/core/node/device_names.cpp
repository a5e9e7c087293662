#include "node/device_names.hpp"

#include "base/text.hpp"

namespace tilebind {

std::string DeviceId::name() const {
    if (slice >= 0) return fmt::format("gpu{}.{}.{}", card, std::max(part, 0), slice);
    return part >= 0 ? fmt::format("gpu{}.{}", card, part) : fmt::format("gpu{}", card);
}

bool DeviceId::contains(DeviceId other) const {
    return card == other.card && (part < 0 || part == other.part) && (slice < 0 || slice == other.slice);
}

std::optional<DeviceId> parse_device_name(std::string_view text) {
    if (lower(text.substr(0, 3)) != "gpu") return std::nullopt;
    const auto levels = split(text.substr(3), '.');
    std::array numbers{-1, -1, -1};
    if (levels.empty() || levels.size() > numbers.size()) return std::nullopt;
    for (std::size_t i = 0; i < levels.size(); ++i) {
        const auto number = whole_number(levels[i]);
        if (!number) return std::nullopt;
        numbers[i] = *number;
    }
    return DeviceId{numbers[0], numbers[1], numbers[2]};
}

std::optional<DeviceId> parse_device_name(const Node& node, std::string_view text) {
    auto id = parse_device_name(text);
    if (id && id->slice >= 0 && id->part == 0 && node.has(id->whole_card()) && node.card(*id).parts.empty())
        id->part = -1;
    return id;
}

std::optional<std::vector<DeviceId>> parse_device_names(const Node& node, std::string_view list) {
    std::vector<DeviceId> devices;
    for (const auto name : split(list, ',')) {
        const auto device = parse_device_name(node, name);
        if (!device || !node.has(*device)) return std::nullopt;
        devices.push_back(*device);
    }
    return devices;
}

std::string joined_names(const std::vector<DeviceId>& devices, std::string_view separator) {
    return joined(devices, separator, &DeviceId::name);
}

std::string bare_uuid(std::string_view uuid) {
    const auto text = lower(uuid);
    return without(text.starts_with("gpu-") ? text.substr(4) : text, "-");
}

std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

std::optional<std::string> normal_pci_address(std::string_view text) {
    const auto halves = split(text, '.');
    if (halves.size() != 2) return std::nullopt;
    auto fields = split(halves[0], ':');
    if (fields.size() == 2) fields.insert(fields.begin(), "0");
    if (fields.size() != 3) return std::nullopt;
    const auto domain = whole_number(fields[0], 16);
    const auto bus = whole_number(fields[1], 16);
    const auto device = whole_number(fields[2], 16);
    const auto function = whole_number(halves[1], 16);
    if (!domain || bus.value_or(256) > 255 || device.value_or(32) > 31 || function.value_or(8) > 7) return std::nullopt;
    return pci_address(*domain, *bus, *device, *function);
}

}  // namespace tilebind
