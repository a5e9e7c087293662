#pragma once

// Which CPUs go with a node's cores, memory and devices.

#include "tilebind/node.hpp"

namespace tilebind {

/// Whether this is the ordinary memory of some of the CPUs.
inline bool is_home_of(const Memory& memory, const CpuSet& cpus) {
    return memory.kind == MemoryKind::standard && memory.cpus.intersects(cpus);
}

/// The first such memory, or null.
const Memory* home_memory(const Node& node, const CpuSet& cpus);
/// By indices into `Node::cores`.
CpuSet cpus_of_cores(const Node& node, const std::vector<int>& cores);
/// The allowed CPUs of these NUMA nodes.
CpuSet cpus_of_memories(const Node& node, const Bitmap& ids);
/// The leaves that some job could use, whether or not this one may open them.
std::vector<DeviceId> driven_leaves(const Node& node);

}  // namespace tilebind
