#include "probe/topology_pci.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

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

}  // namespace

Objects os_devices(hwloc_obj_t parent, std::string_view prefix) {
    Objects found;
    for (auto* child = parent->io_first_child; child != nullptr; child = child->next_sibling)
        if (child->type == HWLOC_OBJ_OS_DEVICE && child->name != nullptr &&
            std::string_view(child->name).starts_with(prefix))
            found.push_back(child);
    std::ranges::stable_sort(found, {}, [](hwloc_obj_t device) {
        const std::string_view name = device->name;
        return std::pair(name.size(), name);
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
    std::ranges::reverse(bridges);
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

CpuSet locality_of(hwloc_topology_t topology, const Node& node, hwloc_obj_t device) {
    auto* near = hwloc_get_non_io_ancestor_obj(topology, device);
    if (!has_local_cpus(topology, device))
        if (auto cpus = nearest_by_distance(node, Bitmap(near->nodeset)); !cpus.empty()) return cpus;
    while (near->parent != nullptr && hwloc_bitmap_iszero(near->cpuset) != 0) near = near->parent;
    return CpuSet(near->cpuset);
}

}  // namespace tilebind
