#include "probe/topology.hpp"
#include "probe/whole_machine.hpp"

#include <cerrno>
#include <map>
#include <memory>
#include <span>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace {

using Topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

Topology new_topology() {
    hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0) fail(ErrorKind::failed, "hwloc cannot start: {}", system_message(errno));
    hwloc_topology_set_flags(topology,
                             HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    // A driver reads its mask once, so none may start here. The Linux backend finds PCI devices without "pci".
    for (const char* component : {"levelzero", "cuda", "nvml", "rsmi", "opencl", "gl", "pci"})
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
    return {topology, hwloc_topology_destroy};
}

void read_cores(hwloc_topology_t topology, Node& node) {
    std::map<hwloc_obj_t, int> caches;
    hwloc_obj_t previous = nullptr;
    for (auto* thread : objects_of(topology, HWLOC_OBJ_PU)) {
        auto* core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread);
        if (core == nullptr) core = thread;
        if (core == previous) continue;
        previous = core;
        auto* socket = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, core);
        auto* cache = socket;
        for (auto* above = core->parent; above != nullptr; above = above->parent)
            if (hwloc_obj_type_is_dcache(above->type) != 0) cache = above;
        node.cores.push_back({CpuSet(core->cpuset), socket != nullptr ? static_cast<int>(socket->logical_index) : 0,
                              caches.emplace(cache, count_of(caches)).first->second});
    }
}

/// hwloc also tells kinds apart by the few percent of clock that favoured cores have, and those are alike to a job.
void read_core_kinds(hwloc_topology_t topology, Node& node) {
    struct Kind {
        CpuSet cpus;
        int rank = -1;
        std::map<std::string, std::string> facts;
    };
    std::vector<Kind> kinds(std::max(hwloc_cpukinds_get_nr(topology, 0), 0));
    if (kinds.size() < 2) return;
    const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> cpus(hwloc_bitmap_alloc(), hwloc_bitmap_free);
    for (unsigned index = 0; index < kinds.size(); ++index) {
        unsigned count = 0;
        hwloc_info_s* infos = nullptr;
        hwloc_cpukinds_get_info(topology, index, cpus.get(), &kinds[index].rank, &count, &infos, 0);
        kinds[index].cpus = CpuSet(cpus.get());
        for (const auto& info : std::span(infos, count)) kinds[index].facts[info.name] = info.value;
    }
    const auto is_slow = [&](Kind& kind) {
        if (const auto& type = kind.facts["CoreType"]; !type.empty()) return type != "IntelCore";
        constexpr double alike = 0.85;
        bool measured = !kind.facts["FrequencyBaseMHz"].empty();
        for (const char* measure : {"LinuxCapacity", "FrequencyMaxMHz"}) {
            const auto own = whole_number(kind.facts[measure]);
            measured = measured || own;
            for (auto& other : kinds)
                if (own && *own < alike * whole_number(other.facts[measure]).value_or(0)) return true;
        }
        return !measured && kind.rank < kinds.back().rank;
    };
    CpuSet slow;
    for (auto& kind : kinds)
        if (is_slow(kind)) slow |= kind.cpus;
    if (slow.contains(node.cpus())) return;
    for (auto& core : node.cores)
        if (core.cpus.intersects(slow)) core.kind = CoreKind::efficiency;
}

hwloc_uint64_t bandwidth_of(hwloc_topology_t topology, hwloc_obj_t memory) {
    hwloc_location from{};
    from.type = HWLOC_LOCATION_TYPE_CPUSET;
    from.location.cpuset = memory->cpuset;
    hwloc_uint64_t value = 0;
    hwloc_memattr_get_value(topology, HWLOC_MEMATTR_ID_BANDWIDTH, memory, &from, 0, &value);
    return value;
}

/// Linux numbers the nodes that have CPUs first, so `earlier` holds the ordinary memory of this one's CPUs.
MemoryKind memory_kind(hwloc_topology_t topology, hwloc_obj_t memory, const std::vector<hwloc_obj_t>& earlier) {
    const std::string subtype = memory->subtype != nullptr ? memory->subtype : "";
    if (subtype == "HBM" || subtype == "MCDRAM") return MemoryKind::hbm;
    if (subtype == "GPUMemory" || subtype == "NVM" || subtype.starts_with("CXL")) return MemoryKind::other;
    // NVIDIA's superchips bring eight nodes for each GPU, with no CPU near them and mostly no memory.
    if (hwloc_bitmap_iszero(memory->cpuset) != 0) return MemoryKind::other;
    const auto ordinary = std::ranges::find_if(
        earlier, [&](hwloc_obj_t other) { return hwloc_bitmap_intersects(other->cpuset, memory->cpuset) != 0; });
    if (ordinary == earlier.end()) return MemoryKind::standard;
    if (memory->attr->numanode.local_memory == 0) return MemoryKind::other;
    if (bandwidth_of(topology, memory) > bandwidth_of(topology, *ordinary)) return MemoryKind::hbm;
    // Some firmware gives no bandwidths; the extra nodes of a Xeon Max are its HBM.
    auto* socket = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const bool xeon_max = socket != nullptr && info_of(socket, "CPUModel").find("CPU Max") != std::string::npos;
    return xeon_max ? MemoryKind::hbm : MemoryKind::other;
}

void read_memories(hwloc_topology_t topology, Node& node) {
    auto objects = objects_of(topology, HWLOC_OBJ_NUMANODE);
    std::ranges::sort(objects, {}, &hwloc_obj::os_index);
    unsigned count = 1;
    hwloc_distances_s* matrix = nullptr;
    hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &count, &matrix, HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    std::vector<hwloc_obj_t> earlier;
    for (auto* object : objects) {
        Memory memory{static_cast<int>(object->os_index),
                      CpuSet(object->cpuset),
                      memory_kind(topology, object, earlier),
                      object->attr->numanode.local_memory,
                      {}};
        if (matrix != nullptr && matrix->nbobjs == objects.size())
            for (auto* other : objects) {
                hwloc_uint64_t there = 0;
                hwloc_uint64_t back = 0;
                hwloc_distances_obj_pair_values(matrix, object, other, &there, &back);
                memory.distances.push_back(static_cast<int>(std::min<hwloc_uint64_t>(there, limits::cpus - 1)));
            }
        if (memory.kind == MemoryKind::standard) earlier.push_back(object);
        node.memories.push_back(std::move(memory));
    }
    if (matrix != nullptr) hwloc_distances_release(topology, matrix);
}

Node read_topology(hwloc_topology_t topology) {
    for (const auto* set :
         {hwloc_topology_get_complete_cpuset(topology), hwloc_topology_get_complete_nodeset(topology)})
        if (hwloc_bitmap_weight(set) < 0 || hwloc_bitmap_last(set) >= limits::cpus)
            refuse("it numbers a CPU or NUMA node {}; numbers go up to {}", hwloc_bitmap_last(set), limits::cpus - 1);
    Node node;
    node.name = info_of(hwloc_get_root_obj(topology), "HostName");
    read_cores(topology, node);
    read_core_kinds(topology, node);
    read_memories(topology, node);
    node.allowed_cpus = CpuSet(hwloc_topology_get_allowed_cpuset(topology)) & node.cpus();
    node.allowed_memory =
        Bitmap(hwloc_topology_get_allowed_nodeset(topology)) & Bitmap(hwloc_topology_get_topology_nodeset(topology));
    read_io_devices(topology, node);
    validate(node);
    return node;
}

/// hwloc's importer recurses once for each level, and walks an object's children to add one.
void require_modest_xml(std::string_view xml) {
    std::vector<int> children{0};
    for (auto open = xml.find('<'); open != std::string_view::npos; open = xml.find('<', open + 1)) {
        const auto tag = xml.substr(open);
        if (tag.starts_with("</object") && children.size() > 1) children.pop_back();
        if (!tag.starts_with("<object")) continue;
        if (++children.back() > limits::xml_children)
            refuse("an object has more than {} children", limits::xml_children);
        if (tag.substr(0, tag.find_first_of("<>", 1)).back() != '/') children.push_back(0);
        if (count_of(children) > limits::nesting + 1) refuse("its objects nest more than {} deep", limits::nesting);
    }
}

[[noreturn]] void refuse_xml(std::string_view xml) {
    constexpr std::string_view opening = "<topology version=\"";
    const auto at = xml.find(opening);
    const auto rest = at == std::string_view::npos ? "" : xml.substr(at + opening.size());
    const auto version = rest.substr(0, rest.find('"'));
    if (leading_number(version, 10).value_or(0) > hwloc_get_api_version() >> 16)
        refuse(
            "it is hwloc XML version {}, which the installed hwloc {} cannot read; convert it with "
            "`lstopo -i old.xml new.xml` of hwloc 2.10 or a later 2.x, or use `tilebind snapshot`",
            shown(version), HWLOC_VERSION);
    refuse("hwloc cannot read it as a topology; it may be cut short. Export it again with `lstopo node.xml`");
}

}  // namespace

std::vector<hwloc_obj_t> objects_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
    std::vector<hwloc_obj_t> objects;
    for (hwloc_obj_t object = nullptr; (object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr;)
        objects.push_back(object);
    return objects;
}

std::string info_of(hwloc_obj_t object, const std::string& name) {
    const char* value = hwloc_obj_get_info_by_name(object, name.c_str());
    return value != nullptr ? value : "";
}

Node read_machine_topology() {
    const auto topology = new_topology();
    if (load_whole_machine(topology.get()) != 0)
        fail(ErrorKind::failed, "hwloc cannot read this machine: {}; check any HWLOC_ variables",
             system_message(errno));
    Node node = read_topology(topology.get());
    node.is_this_machine = hwloc_topology_is_thissystem(topology.get()) != 0;
    return node;
}

Node from_hwloc_xml(std::string_view xml, std::string_view what) try {
    require_modest_xml(xml);
    // hwloc's built-in reader takes no carriage returns.
    const auto text = without(xml, "\r");
    const auto topology = new_topology();
    if (hwloc_topology_set_xmlbuffer(topology.get(), text.c_str(), count_of(text) + 1) != 0 ||
        hwloc_topology_load(topology.get()) != 0)
        refuse_xml(xml);
    return read_topology(topology.get());
} catch (const Error& error) {
    fail(error.kind(), "cannot use {}: {}", what, error.what());
}

}  // namespace tilebind
