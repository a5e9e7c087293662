#include "tilebind/filter.hpp"

#include "base/text.hpp"

namespace tilebind {
namespace {

bool in_mask(const Device& device, DeviceMask mask) {
    const auto half_holds = [&](DeviceMask half, DeviceMask bit) { return (mask & half) == 0 || (mask & bit) != 0; };
    return (mask & (all_backends | all_types)) != 0 && half_holds(all_backends, mask_of(device.backend)) &&
           half_holds(all_types, mask_of(device.type));
}

struct Filter {
    DeviceMask backend = 0;
    DeviceMask type = 0;
    std::optional<int> number;
    int seen = 0;

    bool takes(const Device& device) {
        if (!in_mask(device, backend | (type != 0 ? type : all_types))) return false;
        return !number || seen++ == *number;
    }
};

Filter parse_filter(std::string_view text, std::string_view whole) {
    Filter filter;
    for (const auto token : split_nonempty(text, ':')) {
        const auto backend = enum_named<Backend>(token);
        const auto type = enum_named<DeviceType>(token);
        const auto number = whole_number(token);
        if (backend && filter.backend == 0)
            filter.backend = mask_of(*backend);
        else if (type && *type <= DeviceType::accelerator && filter.type == 0)
            filter.type = mask_of(*type);
        else if (number && !filter.number)
            filter.number = number;
        else
            refuse(
                "the filter string {} has the stray part {}; it takes one backend ({}), one type (gpu, cpu, "
                "accelerator) and one number, in lower case, as in level_zero:gpu:1",
                shown(whole), shown(token), fmt::join(enum_names<Backend>, ", "));
    }
    return filter;
}

}  // namespace

DeviceMask mask_of(Backend backend) {
    constexpr std::array bits{1U << 17, 1U << 18, 1U << 16, 1U << 19};
    static_assert(bits.size() == enum_names<Backend>.size());
    return bits.at(static_cast<std::size_t>(backend));
}

DeviceMask mask_of(DeviceType type) {
    constexpr std::array<DeviceMask, 5> bits{16, 4, 1, 8, 2};
    return bits.at(static_cast<std::size_t>(type));
}

std::vector<Device> get_devices(const View& view, DeviceMask mask) {
    return filtered(view.devices, [&](const Device& device) { return in_mask(device, mask); });
}

int position_in_devices(const View& view, const Device& device, DeviceMask mask) {
    if (device.position < 0 || device.position >= count_of(view.devices) || !in_mask(device, mask)) return -1;
    return static_cast<int>(std::count_if(view.devices.begin(), view.devices.begin() + device.position,
                                          [&](const Device& other) { return in_mask(other, mask); }));
}

std::optional<Ordinals> ordinals(const View& view, const Device& device) {
    if (device.position < 0) return std::nullopt;
    const auto among = [&](DeviceMask mask) { return position_in_devices(view, device, mask); };
    const auto backend = mask_of(device.backend);
    const auto type = mask_of(device.type);
    return Ordinals{device.position, among(backend), among(type), among(backend | type)};
}

std::optional<std::string> filter_string(const View& view, const Device& device, bool with_backend, bool with_type) {
    const int number = position_in_devices(
        view, device,
        (with_backend ? mask_of(device.backend) : all_backends) | (with_type ? mask_of(device.type) : all_types));
    if (number < 0) return std::nullopt;
    std::string text;
    if (with_backend) text.append(name_of(device.backend)).append(":");
    if (with_type) text.append(name_of(device.type)).append(":");
    return text + std::to_string(number);
}

int default_score(const Device& device) {
    constexpr std::array by_type{500, 300, 75, 0, 0};
    constexpr int level_zero_bonus = 50;
    return by_type.at(static_cast<std::size_t>(device.type)) +
           (device.backend == Backend::level_zero ? level_zero_bonus : 0);
}

const Device& select_device(const View& view, std::string_view filters) {
    auto parsed = transformed(split_nonempty(filters, ','), [&](auto text) { return parse_filter(text, filters); });
    const Device* best = nullptr;
    for (const auto& device : view.devices) {
        // Stopping at the first taker keeps later filters from counting the device, as in DPC++.
        const bool taken = std::ranges::any_of(parsed, [&](Filter& filter) { return filter.takes(device); });
        if (taken && (best == nullptr || default_score(device) > default_score(*best))) best = &device;
    }
    if (best == nullptr)
        fail(ErrorKind::not_found, "the filter string {} matches none of the {} visible here; `tilebind ls` lists them",
             shown(filters), counted(view.devices.size(), "device"));
    return *best;
}

}  // namespace tilebind
