// Network ports from hwloc's PCI and OS devices.
#include "base/text.hpp"
#include "node/nics.hpp"
#include "probe/topology.hpp"
#include "probe/topology_pci.hpp"

namespace tilebind {
namespace {

constexpr int mellanox = 0x15b3;

/// What hwloc shows of one port. Either OS device may be null.
struct PortObjects {
    hwloc_obj_t pci = nullptr;
    hwloc_obj_t verbs = nullptr;
    hwloc_obj_t interface = nullptr;
    int number = 1;

    [[nodiscard]] std::string port_info(std::string_view key) const {
        return verbs != nullptr ? info_of(verbs, fmt::format("Port{}{}", number, key)) : "";
    }
};

bool speaks_infiniband(const PortObjects& port) {
    constexpr std::size_t twenty_bytes = 59;
    constexpr std::array infiniband_classes{0x0207, 0x0c06};
    const auto address = port.interface != nullptr ? info_of(port.interface, "Address") : "";
    if (!address.empty()) return address.size() == twenty_bytes;
    return leading_number(port.port_info("LID"), 0).value_or(0) != 0 ||
           holds(infiniband_classes, port.pci->attr->pcidev.class_id);
}

Fabric fabric_of(const PortObjects& port) {
    constexpr std::array slingshot_ids{std::pair(0x17db, 0x0501), std::pair(0x1590, 0x0371)};
    constexpr int amazon = 0x1d0f;
    const auto& ids = port.pci->attr->pcidev;
    if (holds(slingshot_ids, std::pair<int, int>(ids.vendor_id, ids.device_id))) return Fabric::slingshot;
    if (port.verbs == nullptr) return Fabric::ethernet;
    if (ids.vendor_id == amazon) return Fabric::efa;
    if (std::string_view(port.verbs->name).starts_with("hfi1_")) return Fabric::omnipath;
    return speaks_infiniband(port) ? Fabric::infiniband : Fabric::roce;
}

/// Wi-Fi and modems are "other network controllers", and so is ConnectX-3.
bool is_wireless(const PortObjects& port) {
    constexpr int other_network_class = 0x0280;
    const auto& ids = port.pci->attr->pcidev;
    return port.verbs == nullptr && (std::string_view(port.interface->name).starts_with("wl") ||
                                     (ids.class_id == other_network_class && ids.vendor_id != mellanox));
}

/// The bridge of an HGX baseboard. Its sure mark needs root, and no capture holds that.
bool looks_like_management(hwloc_obj_t pci) {
    constexpr int baseboard_bridge = 0x0087;
    const auto& ids = pci->attr->pcidev;
    return ids.subvendor_id == mellanox && ids.subdevice_id == baseboard_bridge &&
           bandwidth_of_link(pci) <= management_link_bandwidth;
}

std::vector<PortObjects> ports_of(hwloc_obj_t pci) {
    std::vector<PortObjects> ports;
    const auto children = os_devices(pci);
    for (auto* child : children) {
        if (child->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS) continue;
        for (PortObjects port{pci, child}; port.number == 1 || !port.port_info("State").empty(); ++port.number)
            ports.push_back(port);
    }
    for (auto* child : children) {
        if (child->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK) continue;
        const int number = whole_number(info_of(child, "Port")).value_or(1);
        const auto own = std::ranges::find(ports, number, &PortObjects::number);
        if (own != ports.end() && own->interface == nullptr) own->interface = child;
        if (own == ports.end()) ports.push_back({pci, nullptr, child, number});
    }
    return ports;
}

}  // namespace

void add_ports(hwloc_topology_t topology, Node& node, hwloc_obj_t pci) {
    for (const auto& port : ports_of(pci)) {
        if (is_wireless(port)) continue;
        Nic nic;
        nic.port = port.number;
        nic.fabric = fabric_of(port);
        if (port.verbs != nullptr) nic.device = port.verbs->name;
        nic.name = port.interface != nullptr ? port.interface->name : nic.port == 1 ? nic.device : port_name(nic);
        if (nic.fabric == Fabric::slingshot) nic.device = fmt::format("cxi{}", unit_number(nic.name));
        constexpr std::string_view active = "4";
        nic.up = port.port_info("State").empty() || port.port_info("State") == active;
        if (nic.fabric == Fabric::infiniband) nic.subnet = gid_prefix(port.port_info("GID0"));
        nic.management = looks_like_management(pci);
        nic.pci = address_of(pci);
        nic.cpus = locality_of(topology, node, pci);
        nic.bridges = bridges_above(pci);
        nic.pcie.bandwidth = bandwidth_of_link(pci);
        node.nics.push_back(std::move(nic));
    }
}

}  // namespace tilebind
