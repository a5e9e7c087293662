#include "tilebind/node.hpp"

#include "base/lists.hpp"
#include "node/locality.hpp"
#include "node/max_series.hpp"

namespace tilebind {

bool Card::is_max_series() const { return vendor == Vendor::intel && max_series_tiles(device_id) > 0; }

CpuSet Node::cpus() const { return union_of(cores, &Core::cpus); }

bool Node::has(DeviceId device) const {
    if (device.card < 0 || device.card >= count_of(cards)) return false;
    const auto& owner = cards[device.card];
    if (device.part >= count_of(owner.parts)) return false;
    if (device.slice < 0) return true;
    return owner.is_max_series() && device.slice < max_slices_per_tile && owner.parts.empty() == (device.part < 0);
}

const Card& Node::card(DeviceId device) const { return cards.at(device.card); }

const Identity& Node::identity(DeviceId device) const {
    if (device.part < 0) return card(device);
    return card(device).parts.at(device.part);
}

Access Node::access(DeviceId device) const {
    return card(device).access != Access::open ? card(device).access : identity(device).access;
}

std::vector<DeviceId> Node::leaves(DeviceId device) const {
    const int parts = count_of(card(device).parts);
    if (device.part >= 0 || parts == 0) return {device.without_slice()};
    return transformed(indices_below(parts), [&](int part) { return DeviceId{device.card, part, device.slice}; });
}

std::vector<DeviceId> Node::leaves() const {
    return concatenated(indices_below(cards.size()), [&](int index) { return leaves({index}); });
}

std::vector<DeviceId> Node::working_leaves() const {
    return without_integrated(filtered(leaves(), [&](DeviceId leaf) { return access(leaf) == Access::open; }));
}

std::vector<DeviceId> Node::without_integrated(std::vector<DeviceId> devices) const {
    const auto is_integrated = [&](DeviceId device) { return card(device).integrated; };
    if (!std::ranges::all_of(devices, is_integrated)) std::erase_if(devices, is_integrated);
    return devices;
}

CpuSet Node::whole_cores(const CpuSet& cpus) const {
    CpuSet result;
    if (cpus.empty()) return result;
    for (const auto& core : cores)
        if (core.cpus.intersects(cpus)) result |= core.cpus;
    return result;
}

Bitmap Node::sockets(const CpuSet& cpus) const {
    Bitmap result;
    for (const auto& core : cores)
        if (core.cpus.intersects(cpus)) result.insert(core.socket);
    return result;
}

void Node::keep_to(const CpuSet& job_cpus) {
    if (site_cpus.empty()) site_cpus = allowed_cpus;
    allowed_cpus = job_cpus;
}

int Node::distance(const CpuSet& from, const CpuSet& to) const {
    if (from.intersects(to)) return 0;
    int nearest = furthest_in_socket;
    for (const auto& here : memories) {
        if (!is_home_of(here, from)) continue;
        for (std::size_t i = 0; i < memories.size(); ++i) {
            if (!is_home_of(memories[i], to)) continue;
            if (&memories[i] == &here) nearest = std::min(nearest, same_numa_distance);
            if (!here.distances.empty()) nearest = std::min(nearest, here.distances[i]);
        }
    }
    return sockets(from).intersects(sockets(to)) ? nearest : furthest_in_socket + nearest;
}

const Memory* home_memory(const Node& node, const CpuSet& cpus) {
    return first_where(node.memories, [&](const Memory& memory) { return is_home_of(memory, cpus); });
}

CpuSet cpus_of_cores(const Node& node, const std::vector<int>& cores) {
    return union_of(cores, [&](int core) -> const CpuSet& { return node.cores[core].cpus; });
}

CpuSet cpus_of_memories(const Node& node, const Bitmap& ids) {
    CpuSet cpus;
    for (const auto& memory : node.memories)
        if (ids.contains(memory.id)) cpus |= memory.cpus & node.allowed_cpus;
    return cpus;
}

std::vector<DeviceId> driven_leaves(const Node& node) {
    const auto has_driver = [&](DeviceId leaf) { return node.access(leaf) != Access::no_driver; };
    return node.without_integrated(filtered(node.leaves(), has_driver));
}

}  // namespace tilebind
