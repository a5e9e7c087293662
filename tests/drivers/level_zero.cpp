// Level Zero and Sysman with what the real driver's null mode cannot give. It ignores masks.
// By default: Aurora's six cards under COMPOSITE, which Sysman lists in another order. TEST_DRIVER picks a variant.
#include <unistd.h>
#include <ze_api.h>
#include <zes_api.h>

#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "live/level_zero_abi.hpp"

namespace ze = tilebind::ze;
static_assert(sizeof(ze::DeviceProperties) == sizeof(ze_device_properties_t));
static_assert(sizeof(ze::EuCount) == sizeof(ze_eu_count_ext_t));
static_assert(sizeof(ze::LuidProperties) == sizeof(ze_device_luid_ext_properties_t));
static_assert(sizeof(ze::QueueGroupProperties) == sizeof(ze_command_queue_group_properties_t));
static_assert(sizeof(ze::PciProperties) == sizeof(ze_pci_ext_properties_t));
static_assert(sizeof(ze::MemoryProperties) == sizeof(ze_device_memory_properties_t));
static_assert(sizeof(ze::MemoryBandwidth) == sizeof(ze_device_memory_ext_properties_t));
static_assert(sizeof(ze::SysmanDeviceProperties) == sizeof(zes_device_properties_t));
static_assert(sizeof(ze::SysmanPciProperties) == sizeof(zes_pci_properties_t));
static_assert(sizeof(ze::SysmanMemoryProperties) == sizeof(zes_mem_properties_t));
static_assert(sizeof(ze::SysmanMemoryState) == sizeof(zes_mem_state_t));
static_assert(sizeof(ze::SysmanFrequencyProperties) == sizeof(zes_freq_properties_t));
static_assert(sizeof(ze::SysmanFrequencyState) == sizeof(zes_freq_state_t));
static_assert(sizeof(ze::SysmanPowerProperties) == sizeof(zes_power_properties_t));
static_assert(sizeof(ze::SysmanPortProperties) == sizeof(zes_fabric_port_properties_t));
static_assert(sizeof(ze::SysmanPortState) == sizeof(zes_fabric_port_state_t));

namespace {

/// A card, or with `tile` set one of its tiles. Drivers, memory modules, fans and ports are such handles too.
struct Unit {
    uint32_t card;
    int tile;
};

constexpr uint32_t card_count = 6;

bool variant_is(std::string_view name) {
    const char* variant = std::getenv("TEST_DRIVER");
    return variant != nullptr && variant == name;
}

Unit* unit(uint32_t card, int tile = -1) {
    static std::array<std::array<Unit, 3>, card_count> units{};
    return &(units.at(card).at(tile + 1) = {card, tile});
}

const Unit& of(const void* handle) { return *static_cast<const Unit*>(handle); }
std::vector<Unit*> tiles_of(const void* card) { return {unit(of(card).card, 0), unit(of(card).card, 1)}; }

template <class Handle>
ze_result_t give(const std::vector<Unit*>& units, uint32_t* count, Handle* handles) {
    *count = units.size();
    for (std::size_t i = 0; handles != nullptr && i < units.size(); ++i)
        handles[i] = reinterpret_cast<Handle>(units[i]);
    return ZE_RESULT_SUCCESS;
}

template <class Properties>
ze_result_t place(const void* handle, Properties* properties, zes_structure_type_t type) {
    properties->onSubdevice = of(handle).tile >= 0 ? 1 : 0;
    properties->subdeviceId = std::max(of(handle).tile, 0);
    return properties->stype == type ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

template <class Address>
Address address_of(const void* handle) {
    const uint32_t card = of(handle).card;
    if (variant_is("two_drivers")) return card == 0 ? Address{0, 3, 0, 0} : Address{0, 0, 2, 0};
    return {card / 3, std::array<uint32_t, 3>{0x18, 0x42, 0x6c}.at(card % 3), 0, 0};
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
ze_result_t zeInit(ze_init_flags_t) {
    while (variant_is("hang")) pause();
    if (variant_is("crash")) std::abort();
    return variant_is("error") ? ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE : ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGet(uint32_t* count, ze_driver_handle_t* drivers) {
    return give(variant_is("two_drivers") ? std::vector{unit(0), unit(1)} : std::vector{unit(0)}, count, drivers);
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t* count, ze_device_handle_t* devices) {
    if (variant_is("two_drivers")) return give({unit(of(driver).card)}, count, devices);
    if (variant_is("swapped")) return give({unit(1), unit(0), unit(2), unit(3), unit(4), unit(5)}, count, devices);
    return give({unit(0), unit(1), unit(2), unit(3), unit(4), unit(5)}, count, devices);
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t device, uint32_t* count, ze_device_handle_t* tiles) {
    return give(of(device).tile >= 0 || variant_is("two_drivers") ? std::vector<Unit*>{} : tiles_of(device), count,
                tiles);
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t* properties) {
    if (properties->stype != ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    properties->type = ZE_DEVICE_TYPE_GPU;
    properties->deviceId = 0x0bd6;
    properties->flags = of(device).tile >= 0 ? ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE : 0;
    properties->numThreadsPerEU = 8;
    properties->physicalEUSimdWidth = 16;
    properties->numEUsPerSubslice = 7;
    properties->numSubslicesPerSlice = 6;
    properties->numSlices = 5;
    properties->uuid.id[0] = 0xc0 + of(device).card;
    properties->uuid.id[15] = of(device).tile + 1;
    std::memcpy(properties->name, "Test Max", sizeof("Test Max"));
    auto* extension = static_cast<ze_eu_count_ext_t*>(properties->pNext);
    if (extension != nullptr && extension->stype == ZE_STRUCTURE_TYPE_EU_COUNT_EXT) extension->numTotalEUs = 200;
    auto* luid = static_cast<ze_device_luid_ext_properties_t*>(properties->pNext);
    if (luid == nullptr || luid->stype != ZE_STRUCTURE_TYPE_DEVICE_LUID_EXT_PROPERTIES) return ZE_RESULT_SUCCESS;
    // As Intel's driver does, it writes the mask even where it then refuses.
    luid->nodeMask = 2;
    luid->luid.id[0] = 0xab;
    return variant_is("wsl") ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device, ze_pci_ext_properties_t* properties) {
    properties->address = address_of<ze_pci_address_ext_t>(device);
    return properties->stype == ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES ? ZE_RESULT_SUCCESS
                                                                     : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t device, uint32_t* count,
                                        ze_device_memory_properties_t* modules) {
    *count = of(device).tile >= 0 ? 1 : 2;
    for (uint32_t i = 0; modules != nullptr && i < *count; ++i) {
        modules[i].maxClockRate = 1600 - 100 * i;
        modules[i].maxBusWidth = 64;
        modules[i].totalSize = 10000;
        auto* extension = static_cast<ze_device_memory_ext_properties_t*>(modules[i].pNext);
        if (extension == nullptr || extension->stype != ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES) continue;
        extension->readBandwidth = 800;
        extension->writeBandwidth = 900 + i;
        extension->bandwidthUnit = ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesInit(zes_init_flags_t) {
    return std::getenv("ZES_ENABLE_SYSMAN") != nullptr ? ZE_RESULT_ERROR_UNINITIALIZED : ZE_RESULT_SUCCESS;
}
ze_result_t zesDriverGet(uint32_t* count, zes_driver_handle_t* drivers) { return give({unit(0)}, count, drivers); }

ze_result_t zesDeviceGet(zes_driver_handle_t, uint32_t* count, zes_device_handle_t* cards) {
    if (variant_is("absent_from_sysman")) return give({unit(1), unit(2)}, count, cards);
    return give({unit(5), unit(4), unit(0), unit(1), unit(2), unit(3)}, count, cards);
}

ze_result_t zesDeviceGetProperties(zes_device_handle_t card, zes_device_properties_t* properties) {
    return zeDeviceGetProperties(card, &properties->core);
}

ze_result_t zesDevicePciGetProperties(zes_device_handle_t card, zes_pci_properties_t* properties) {
    properties->address = address_of<zes_pci_address_t>(card);
    return variant_is("no_sysman_address") ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumMemoryModules(zes_device_handle_t card, uint32_t* count, zes_mem_handle_t* modules) {
    return give(tiles_of(card), count, modules);
}
ze_result_t zesMemoryGetProperties(zes_mem_handle_t module, zes_mem_properties_t* properties) {
    return place(module, properties, ZES_STRUCTURE_TYPE_MEM_PROPERTIES);
}

ze_result_t zesMemoryGetState(zes_mem_handle_t module, zes_mem_state_t* state) {
    state->free = 1000 + 100 * of(module).card + of(module).tile;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumFrequencyDomains(zes_device_handle_t card, uint32_t* count, zes_freq_handle_t* domains) {
    return give(tiles_of(card), count, domains);
}
ze_result_t zesFrequencyGetProperties(zes_freq_handle_t domain, zes_freq_properties_t* properties) {
    return place(domain, properties, ZES_STRUCTURE_TYPE_FREQ_PROPERTIES);
}

ze_result_t zesFrequencyGetState(zes_freq_handle_t domain, zes_freq_state_t* state) {
    state->throttleReasons =
        of(domain).tile == 0 ? 0
                             : ZES_FREQ_THROTTLE_REASON_FLAG_AVE_PWR_CAP | ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumFans(zes_device_handle_t card, uint32_t* count, zes_fan_handle_t* fans) {
    return give(tiles_of(card), count, fans);
}

ze_result_t zesFanGetState(zes_fan_handle_t fan, zes_fan_speed_units_t units, int32_t* speed) {
    *speed = units == ZES_FAN_SPEED_UNITS_PERCENT && of(fan).card > 0 ? 40 + of(fan).tile : -1;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumPowerDomains(zes_device_handle_t card, uint32_t* count, zes_pwr_handle_t* domains) {
    return give({unit(of(card).card, 0), unit(of(card).card)}, count, domains);
}

ze_result_t zesPowerGetProperties(zes_pwr_handle_t domain, zes_power_properties_t* properties) {
    properties->minLimit = of(domain).tile >= 0 ? 1 : 300000;
    properties->maxLimit = of(domain).tile >= 0 ? 2 : 600000;
    return place(domain, properties, ZES_STRUCTURE_TYPE_POWER_PROPERTIES);
}

// Each tile has one port, to the other tile of the card with the neighbouring number.
ze_result_t zesDeviceEnumFabricPorts(zes_device_handle_t card, uint32_t* count, zes_fabric_port_handle_t* ports) {
    return give(tiles_of(card), count, ports);
}

ze_result_t zesFabricPortGetProperties(zes_fabric_port_handle_t port, zes_fabric_port_properties_t* properties) {
    properties->portId = {of(port).card, static_cast<uint32_t>(of(port).tile), 1};
    return place(port, properties, ZES_STRUCTURE_TYPE_FABRIC_PORT_PROPERTIES);
}

ze_result_t zesFabricPortGetState(zes_fabric_port_handle_t port, zes_fabric_port_state_t* state) {
    state->status = ZES_FABRIC_PORT_STATUS_HEALTHY;
    state->remotePortId = {of(port).card ^ 1U, static_cast<uint32_t>(1 - of(port).tile), 1};
    state->txSpeed = {50'000'000'000, 4};
    return ZE_RESULT_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
