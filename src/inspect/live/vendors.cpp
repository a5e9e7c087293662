#include "live/vendors.hpp"

#include "view/vendors.hpp"

namespace tilebind {

const Driver& driver_of(Vendor vendor) {
    static constexpr std::array rows{VendorRow{Vendor::intel, &intel_driver}, VendorRow{Vendor::nvidia, &nvidia_driver},
                                     VendorRow{Vendor::amd, &amd_driver}};
    static_assert(has_every_vendor(rows));
    return *rows.at(static_cast<std::size_t>(vendor)).hooks;
}

DeviceInfo device_info(const Node& node, const Environment& environment, DeviceId device) {
    const auto& card = node.card(device);
    DeviceInfo info{device.name(), card.vendor, card.model, node.identity(device).uuid, card.pci, std::nullopt, {}, {}};
    if (card.memory_bytes > 0 && device.part < 0) info.memory_bytes = card.memory_bytes;
    driver_of(card.vendor).describe(node, environment, device, info);
    return info;
}

Node with_driver_facts(Node node, const Environment& environment) {
    for (const auto& facts : vendor_facts)
        if (!runtime_of(facts.vendor).counted(node, environment).empty())
            driver_of(facts.vendor).add_facts(node, environment);
    return node;
}

}  // namespace tilebind
