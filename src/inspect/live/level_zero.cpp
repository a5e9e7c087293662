#include "live/level_zero.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "tilebind/live.hpp"

namespace tilebind {

std::string uuid_of(const ze::DeviceProperties& properties) {
    return fmt::format("{:02x}", fmt::join(properties.uuid, ""));
}

std::string address_at(const ze::PciPlace& place) {
    if ((place.domain | place.bus | place.device | place.function) == 0) return "";
    return normal_pci_address(pci_address(place.domain, place.bus, place.device, place.function)).value_or("");
}

const LevelZero& LevelZero::started() {
    // Never destroyed, so that a program may still ask while it exits.
    static const auto* const instance = new LevelZero;
    return *instance;
}

LevelZero::LevelZero() : library_("Level Zero", {"libze_loader.so.1"}) {
    const int status = library_.call("zeInit", ze::gpus_only);
    // That is also its answer when no driver has a device to show.
    if (status == ze::uninitialised) return;
    library_.check("zeInit", status);
    int platform = 0;
    for (auto* driver : list("zeDriverGet")) {
        std::uint32_t count = 0;
        library_.require("zeDeviceGet", driver, &count, static_cast<ze::Handle*>(nullptr));
        for (auto* device : list("zeDeviceGet", driver)) {
            if (properties(device).type != ze::gpu_type) continue;
            auto& root = roots_.emplace_back(describe(device, platform, true));
            ze::Handle card = nullptr;
            if (library_.call("zeDeviceGetRootDevice", device, &card) != 0 || card == nullptr || card == device)
                continue;
            auto& composite = root.composite.emplace_back(describe(card, platform, false));
            composite.is_listed = true;
            composite.is_composite = list("zeDeviceGetSubDevices", card).size() > 1;
        }
        ++platform;
    }
}

RuntimeDevice LevelZero::describe(ze::Handle device, int platform, bool with_tiles) {
    RuntimeDevice described;
    described.platform = platform;
    described.uuid = uuid_of(properties(device));
    described.pci = pci(device);
    handles_.emplace_back(described.uuid, device);
    if (with_tiles && (properties(device).flags & ze::sub_device_flag) == 0)
        for (auto* tile : list("zeDeviceGetSubDevices", device))
            described.sub_devices.push_back(describe(tile, platform, false));
    return described;
}

ze::Handle LevelZero::with_uuid(const std::string& uuid) const {
    for (const auto& [own, handle] : handles_)
        if (own == uuid) return handle;
    return nullptr;
}

ze::Handle LevelZero::handle_of(const Device& device) const {
    if (auto* handle = with_uuid(device.uuid)) return handle;
    fail(ErrorKind::not_found, "Level Zero does not show {} to this process; `tilebind verify` compares what it shows",
         device.name);
}

ze::DeviceProperties LevelZero::properties(ze::Handle device) const {
    ze::DeviceProperties result{};
    library_.require("zeDeviceGetProperties", device, &result);
    result.name.back() = '\0';
    return result;
}

std::string LevelZero::pci(ze::Handle device) const {
    ze::PciProperties result{};
    return library_.call("zeDevicePciGetPropertiesExt", device, &result) == 0 ? address_at(result.place) : "";
}

void* level_zero_handle(const Device& device) {
    if (!device.id || device.backend > Backend::opencl)
        fail(ErrorKind::not_found, "{} is no Intel GPU, so Level Zero has no handle for it", device.name);
    if (device.id->slice >= 0)
        fail(ErrorKind::not_found, "{} is a slice, which has no handle; ask for its tile, {}", device.name,
             device.id->without_slice().name());
    // A prediction may be of another node, whose names mean other devices here.
    if (device.uuid.empty())
        refuse("{} is only predicted, so it has no handle; take the device from a live view", device.name);
    return LevelZero::started().handle_of(device);
}

}  // namespace tilebind
