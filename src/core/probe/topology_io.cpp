// GPUs and their links from hwloc's PCI and OS devices.
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "probe/cards.hpp"
#include "probe/topology.hpp"
#include "probe/topology_pci.hpp"
#include "probe/vendors.hpp"

namespace tilebind {
namespace {

void identify(Identity& device, hwloc_obj_t os_device, Vendor vendor) {
    device.aliases.emplace_back(os_device->name);
    probe_of(vendor).identify(device, os_device);
}

/// Tiles are siblings or nest below one root, by the hierarchy of the capture. AMD's partitions are siblings.
Objects part_devices(hwloc_obj_t pci, Vendor vendor) {
    auto parts = os_devices(pci, facts_of(vendor).hwloc_prefix);
    if (parts.size() == 1) parts = os_devices(parts.front(), facts_of(vendor).hwloc_prefix);
    return parts.size() > 1 ? parts : Objects{};
}

Card read_card(hwloc_topology_t topology, const Node& node, hwloc_obj_t pci, Vendor vendor) {
    Card card = make_card(vendor, address_of(pci), pci->attr->pcidev.device_id, locality_of(topology, node, pci));
    card.has_local_cpus = has_local_cpus(topology, pci);
    card.bridges = bridges_above(pci);
    card.pcie.bandwidth = bandwidth_of_link(pci);
    const auto parts = part_devices(pci, vendor);
    if (!parts.empty()) set_parts(card, count_of(parts));
    for (std::size_t i = 0; i < parts.size(); ++i) identify(card.parts[i], parts[i], vendor);
    for (auto* child : os_devices(pci)) {
        if (!holds(parts, child)) identify(card, child, vendor);
        for (const char* key : {"GPUModel", "LevelZeroModel"})
            if (card.model.empty()) card.model = info_of(child, key);
        for (const char* key : {"CUDAGlobalMemorySize", "RSMIVRAMSize", "LevelZeroHBMSize", "OpenCLGlobalMemorySize"})
            if (card.memory_bytes == 0)
                card.memory_bytes = static_cast<std::uint64_t>(whole_number(info_of(child, key)).value_or(0)) * 1024;
    }
    if (card.model.empty()) card.model = info_of(pci, "PCIDevice");
    return card;
}

/// A card's entry is the sum of its tiles', where they have their own.
void drop_summed_links(Node& node) {
    Bitmap divided;
    for (const auto& link : node.links)
        for (const auto end : {link.from, link.to})
            if (end.part >= 0) divided.insert(end.card);
    const auto is_sum = [&](DeviceId end) { return end.part < 0 && divided.contains(end.card); };
    std::erase_if(node.links, [&](const Link& link) { return is_sum(link.from) || is_sum(link.to); });
}

void read_links(hwloc_topology_t topology, Node& node, const VendorProbe& probe) {
    unsigned count = 1;
    hwloc_distances_s* matrix = nullptr;
    hwloc_distances_get_by_name(topology, probe.link_matrix, &count, &matrix, 0);
    if (matrix == nullptr) return;
    std::map<std::string, DeviceId> named;
    for (const auto leaf : node.leaves())
        for (const auto device : {leaf.whole_card(), leaf})
            for (const auto& alias : node.identity(device).aliases) named[alias] = device;
    // Turns links through an NVSwitch into links between its GPUs. Before 2.12, hwloc drops the direct ones for it.
    const std::vector direct(matrix->values, matrix->values + std::size_t{matrix->nbobjs} * matrix->nbobjs);
    hwloc_distances_transform(topology, matrix, HWLOC_DISTANCES_TRANSFORM_TRANSITIVE_CLOSURE, nullptr, 0);
    const auto device_at = [&](unsigned i) {
        return matrix->objs[i]->name != nullptr ? named.find(matrix->objs[i]->name) : named.end();
    };
    for (unsigned i = 0; i < matrix->nbobjs; ++i)
        for (unsigned j = 0; j < i; ++j) {
            const auto from = device_at(j);
            const auto to = device_at(i);
            constexpr hwloc_uint64_t fastest = 1ULL << 52;
            const auto at = std::size_t{j} * matrix->nbobjs + i;
            const auto value = static_cast<double>(std::min(std::max(direct[at], matrix->values[at]), fastest));
            if (from != named.end() && to != named.end() && from->second.card != to->second.card && value > 0)
                node.links.push_back(
                    {from->second, to->second, static_cast<std::uint64_t>(std::llround(value * probe.link_scale))});
        }
    hwloc_distances_release(topology, matrix);
}

}  // namespace

void read_io_devices(hwloc_topology_t topology, Node& node) {
    for (auto* pci : objects_of(topology, HWLOC_OBJ_PCI_DEVICE)) {
        const auto& ids = pci->attr->pcidev;
        if (const auto vendor = gpu_vendor(ids.vendor_id, ids.device_id, ids.class_id))
            node.cards.push_back(read_card(topology, node, pci, *vendor));
        else
            add_ports(topology, node, pci);
    }
    sort_cards(node);
    drop_unusable_uuids(node);
    std::ranges::stable_sort(node.nics, {}, &Nic::pci);
    for (const auto& facts : vendor_facts) read_links(topology, node, probe_of(facts.vendor));
    drop_summed_links(node);
}

}  // namespace tilebind
