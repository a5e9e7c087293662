// GPUs, links and NICs from hwloc's PCI and OS devices.
#include <map>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "probe/cards.hpp"
#include "probe/topology.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using Objects = std::vector<hwloc_obj_t>;

/// The OS devices directly below `parent` whose names start with `prefix`, in the order of their numbers.
Objects os_devices(hwloc_obj_t parent, std::string_view prefix = "") {
    Objects found;
    for (auto* child = parent->io_first_child; child != nullptr; child = child->next_sibling)
        if (child->type == HWLOC_OBJ_OS_DEVICE && child->name != nullptr &&
            std::string_view(child->name).starts_with(prefix))
            found.push_back(child);
    std::stable_sort(found.begin(), found.end(), [](hwloc_obj_t a, hwloc_obj_t b) {
        const std::string_view left = a->name;
        const std::string_view right = b->name;
        return std::pair(left.size(), left) < std::pair(right.size(), right);
    });
    return found;
}

std::string address_of(hwloc_obj_t device) {
    const auto& pci = device->attr->pcidev;
    return pci_address(pci.domain, pci.bus, pci.dev, pci.func);
}

Bridges bridges_above(hwloc_obj_t device) {
    Bridges bridges;
    for (auto* above = device->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent) {
        const auto& bridge = above->attr->bridge;
        const auto& below = bridge.downstream.pci;
        bridges.push_back(bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI
                              ? address_of(above)
                              : fmt::format("{:04x}:{:02x}", below.domain, below.secondary_bus));
    }
    std::reverse(bridges.begin(), bridges.end());
    return bridges;
}

int bandwidth_of_link(hwloc_obj_t device) {
    constexpr float fastest = 1e6F;
    const float gigabytes = device->attr->pcidev.linkspeed;
    return gigabytes > 0 && gigabytes < fastest ? static_cast<int>(gigabytes * 1000) : 0;
}

bool has_local_cpus(hwloc_topology_t topology, hwloc_obj_t device) {
    return hwloc_bitmap_iszero(hwloc_get_non_io_ancestor_obj(topology, device)->cpuset) == 0;
}

/// The CPUs of the NUMA nodes that the firmware puts nearest to those of `numas`; empty if it does not say.
CpuSet nearest_by_distance(const Node& node, const Bitmap& numas) {
    CpuSet nearest;
    int least = limits::cpus;
    for (const auto& here : node.memories)
        for (std::size_t i = 0; numas.contains(here.id) && i < here.distances.size(); ++i) {
            const auto& there = node.memories[i];
            if (there.cpus.empty() || there.kind != MemoryKind::standard || here.distances[i] > least) continue;
            if (std::exchange(least, here.distances[i]) != least) nearest = {};
            nearest |= there.cpus;
        }
    return nearest;
}

/// The local CPUs or, below a NUMA node that has none, the nearest.
CpuSet locality_of(hwloc_topology_t topology, const Node& node, hwloc_obj_t device) {
    auto* near = hwloc_get_non_io_ancestor_obj(topology, device);
    if (!has_local_cpus(topology, device))
        if (auto cpus = nearest_by_distance(node, Bitmap(near->nodeset)); !cpus.empty()) return cpus;
    while (near->parent != nullptr && hwloc_bitmap_iszero(near->cpuset) != 0) near = near->parent;
    return CpuSet(near->cpuset);
}

void identify(Identity& device, hwloc_obj_t os_device) {
    device.aliases.emplace_back(os_device->name);
    for (const char* key : {"LevelZeroUUID", "NVIDIAUUID"})
        if (auto uuid = info_of(os_device, key); !uuid.empty()) device.uuid = std::move(uuid);
    if (const auto uuid = info_of(os_device, "AMDUUID"); !uuid.empty()) device.uuid = fmt::format("GPU-{:0>16}", uuid);
    // ROCm's tools and its OpenCL platform count in the runtime's order.
    const std::string_view name = os_device->name;
    if (name.starts_with("rsmi")) device.runtime_order = whole_number(name.substr(4)).value_or(-1);
    if (device.runtime_order < 0 && name.starts_with("opencl") &&
        !info_of(os_device, "GPUVendor").starts_with("NVIDIA") && !info_of(os_device, "GPUVendor").starts_with("Intel"))
        device.runtime_order = whole_number(name.substr(name.rfind('d') + 1)).value_or(-1);
}

/// Tiles are siblings or nest below one root, by the hierarchy of the capture. AMD's partitions are siblings.
Objects part_devices(hwloc_obj_t pci, Vendor vendor) {
    auto parts = os_devices(pci, vendor == Vendor::intel ? "ze" : "rsmi");
    if (parts.size() == 1) parts = os_devices(parts.front(), "ze");
    return parts.size() > 1 ? parts : Objects{};
}

Card read_card(hwloc_topology_t topology, const Node& node, hwloc_obj_t pci, Vendor vendor) {
    Card card = make_card(vendor, address_of(pci), pci->attr->pcidev.device_id, locality_of(topology, node, pci));
    card.has_local_cpus = has_local_cpus(topology, pci);
    card.bridges = bridges_above(pci);
    card.pcie.bandwidth = bandwidth_of_link(pci);
    const auto parts = part_devices(pci, vendor);
    if (!parts.empty())
        set_parts(card, vendor == Vendor::intel ? PartKind::tile : PartKind::partition, count_of(parts));
    for (std::size_t i = 0; i < parts.size(); ++i) identify(card.parts[i], parts[i]);
    for (auto* child : os_devices(pci)) {
        if (!holds(parts, child)) identify(card, child);
        for (const char* key : {"GPUModel", "LevelZeroModel"})
            if (card.model.empty()) card.model = info_of(child, key);
        for (const char* key : {"CUDAGlobalMemorySize", "RSMIVRAMSize", "LevelZeroHBMSize", "OpenCLGlobalMemorySize"})
            if (card.memory_bytes == 0)
                card.memory_bytes = static_cast<std::uint64_t>(whole_number(info_of(child, key)).value_or(0)) * 1024;
    }
    if (card.model.empty()) card.model = info_of(pci, "PCIDevice");
    return card;
}

std::optional<Nic> read_nic(hwloc_topology_t topology, const Node& node, hwloc_obj_t pci) {
    constexpr int infiniband_class = 0x0207;
    constexpr std::array slingshot_ids{std::pair(0x17db, 0x0501), std::pair(0x1590, 0x0371)};
    const auto& attributes = pci->attr->pcidev;
    Nic nic;
    for (auto* child : os_devices(pci)) {
        if (child->attr->osdev.type == HWLOC_OBJ_OSDEV_NETWORK && nic.name.empty()) nic.name = child->name;
        if (child->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS) continue;
        nic.device = child->name;
        nic.fabric = attributes.class_id == infiniband_class || attributes.class_id >> 8 != 0x02 ? Fabric::infiniband
                                                                                                 : Fabric::roce;
        constexpr std::string_view active = "4";
        if (info_of(child, "Port1State") != active && info_of(child, "Port2State") == active) nic.port = 2;
        const auto state = info_of(child, fmt::format("Port{}State", nic.port));
        nic.up = state.empty() || state == active;
    }
    if (nic.name.empty()) nic.name = nic.device;
    if (nic.name.empty()) return std::nullopt;
    if (holds(slingshot_ids, std::pair<int, int>(attributes.vendor_id, attributes.device_id))) {
        nic.fabric = Fabric::slingshot;
        nic.device = "cxi" + nic.name.substr(nic.name.find_last_not_of("0123456789") + 1);
    }
    nic.pci = address_of(pci);
    nic.cpus = locality_of(topology, node, pci);
    nic.bridges = bridges_above(pci);
    nic.pcie.bandwidth = bandwidth_of_link(pci);
    return nic;
}

void read_links(hwloc_topology_t topology, Node& node) {
    std::map<std::string, DeviceId> named;
    for (const auto leaf : node.leaves())
        for (const auto device : {leaf.whole_card(), leaf})
            for (const auto& alias : node.identity(device).aliases) named[alias] = device;
    for (const char* name : {"XeLinkBandwidth", "NVLinkBandwidth", "XGMIBandwidth"}) {
        unsigned count = 1;
        hwloc_distances_s* matrix = nullptr;
        hwloc_distances_get_by_name(topology, name, &count, &matrix, 0);
        if (matrix == nullptr) continue;
        // Turns links through an NVSwitch into links between its GPUs.
        hwloc_distances_transform(topology, matrix, HWLOC_DISTANCES_TRANSFORM_TRANSITIVE_CLOSURE, nullptr, 0);
        const auto device_at = [&](unsigned i) {
            return matrix->objs[i]->name != nullptr ? named.find(matrix->objs[i]->name) : named.end();
        };
        for (unsigned i = 0; i < matrix->nbobjs; ++i)
            for (unsigned j = 0; j < i; ++j) {
                const auto from = device_at(j);
                const auto to = device_at(i);
                const auto bandwidth = matrix->values[j * matrix->nbobjs + i];
                if (from != named.end() && to != named.end() && from->second.card != to->second.card && bandwidth > 0)
                    node.links.push_back({from->second, to->second, bandwidth});
            }
        hwloc_distances_release(topology, matrix);
    }
}

}  // namespace

void read_io_devices(hwloc_topology_t topology, Node& node) {
    for (auto* pci : objects_of(topology, HWLOC_OBJ_PCI_DEVICE)) {
        const auto& ids = pci->attr->pcidev;
        if (const auto vendor = gpu_vendor(ids.vendor_id, ids.device_id, ids.class_id))
            node.cards.push_back(read_card(topology, node, pci, *vendor));
        else if (auto nic = read_nic(topology, node, pci))
            node.nics.push_back(std::move(*nic));
    }
    sort_cards(node);
    drop_unusable_uuids(node);
    std::sort(node.nics.begin(), node.nics.end(), [](const Nic& a, const Nic& b) { return a.pci < b.pci; });
    read_links(topology, node);
}

}  // namespace tilebind
