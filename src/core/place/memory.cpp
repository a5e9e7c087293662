#include "place/memory.hpp"

#include "base/text.hpp"

namespace tilebind {

CpuSet sole_locality(const Node& node, const Bitmap& memory) {
    for (const auto& one : node.memories)
        if (one.id == memory.first() && memory.size() == 1) return one.cpus;
    return {};
}

Bitmap nearest_memory(const Node& node, const CpuSet& cpus, MemoryPolicy policy) {
    if (policy == MemoryPolicy::none) return {};
    const bool fast = policy == MemoryPolicy::hbm || policy == MemoryPolicy::prefer_hbm;
    const bool sizes_known = std::ranges::any_of(node.memories, [](const Memory& one) { return one.bytes > 0; });
    const auto serves = [&](const Memory& memory) {
        return memory.kind == (fast ? MemoryKind::hbm : MemoryKind::standard) && (memory.bytes > 0 || !sizes_known) &&
               node.allowed_memory.contains(memory.id);
    };
    Bitmap nearest;
    for (const auto& memory : node.memories)
        if (memory.cpus.intersects(cpus) && serves(memory)) nearest.insert(memory.id);
    if (!nearest.empty()) return nearest;

    const auto distance = [&](const Memory& memory) { return node.distance(cpus, memory.cpus); };
    for (const auto& memory : all_least(filtered(node.memories, serves), distance)) nearest.insert(memory.id);
    if (!nearest.empty() || policy == MemoryPolicy::first_touch) return nearest;
    if (spills_over(policy)) return nearest_memory(node, cpus, MemoryPolicy::first_touch);
    refuse("--mem {}: this job has no {} NUMA node; use --mem {}", name_of(policy),
           fast ? "high-bandwidth" : "ordinary", fast ? "prefer-hbm or local" : "none");
}

}  // namespace tilebind
