// Faults of cores and memory, and the whole verdict.
#include "base/text.hpp"
#include "health/health_parts.hpp"

namespace tilebind {
namespace {

constexpr double gibibyte = 1U << 30U;

void check_cores(const Node& node, const Node* reference, Health& health) {
    auto lost = node.offline_cpus;
    if (reference != nullptr) {
        lost -= reference->offline_cpus;
        // Firmware may number the same cores in another way.
        if (node.cpus().size() < reference->cpus().size()) lost |= reference->cpus() - node.cpus();
    }
    lost -= node.offline_siblings;
    if (!node.offline_siblings.empty())
        health.notes.push_back(fmt::format("every core works, but some further hardware threads are offline: CPUs {}",
                                           node.offline_siblings.list()));
    if (lost.empty()) return;
    health.findings.push_back(
        {"offline_cores",
         fmt::format("CPU{} {} {} {}", lost.size() > 1 ? "s" : "", lost.list(), lost.size() > 1 ? "are" : "is",
                     node.offline_cpus.contains(lost) ? "offline" : "offline or absent"),
         "bring them online with `chcpu -e`, or check the firmware's settings"});
    health.findings.back().cpus = lost;
}

/// Firmware and the kernel keep a few percent, or a few GiB of the first node. One module of sixteen is 6 percent.
bool is_loss(std::uint64_t bytes, std::uint64_t due) {
    const auto whole = static_cast<double>(due);
    const auto lost = whole - static_cast<double>(bytes);
    return lost > 0.05 * whole && (lost > 3 * gibibyte || lost >= 0.25 * whole);
}

void check_size(const std::string& owner, std::uint64_t bytes, std::string_view peer, std::uint64_t due,
                Health& health) {
    if (is_loss(bytes, due))
        health.findings.push_back(
            {"lost_memory",
             fmt::format("{} has {:.1f} GiB, and {} {:.1f}", owner, static_cast<double>(bytes) / gibibyte, peer,
                         static_cast<double>(due) / gibibyte),
             "look for a failed module in the machine's event log"});
}

/// Memory without CPUs may be anything, such as a GPU's, which comes and goes with its driver and its MIG instances.
/// Release 0.2 stored it as standard where no CPU is near.
bool is_for_cpus(const Memory& memory) { return memory.kind != MemoryKind::other && !memory.cpus.empty(); }

/// Other memory, such as CXL's, is compared with the reference only where no GPU can own it.
bool is_counted(const Node& node, const Memory& memory) {
    return is_for_cpus(memory) || !holds(node.cards, Vendor::nvidia, &Card::vendor);
}

std::uint64_t total_bytes(const Node& node) {
    std::uint64_t total = 0;
    for (const auto& memory : node.memories) total += is_counted(node, memory) ? memory.bytes : 0;
    return total;
}

std::uint64_t bytes_of_fellows(const Node& node, const Memory& memory) {
    std::uint64_t most = 0;
    for (const auto& other : node.memories)
        if (other.kind == memory.kind && is_for_cpus(other) && is_for_cpus(memory)) most = std::max(most, other.bytes);
    return most;
}

void check_memory(const Node& node, const Node* reference, Health& health) {
    if (total_bytes(node) == 0) return;
    const bool prescribed = reference != nullptr && total_bytes(*reference) > 0;
    const auto before = health.findings.size();
    const bool same_layout = prescribed && reference->memories.size() == node.memories.size();
    for (std::size_t index = 0; index < node.memories.size(); ++index) {
        const auto& memory = node.memories[index];
        if (!is_counted(node, memory)) continue;
        check_size(fmt::format("NUMA node {}", memory.id), memory.bytes,
                   same_layout ? "the reference's" : "its fellows",
                   same_layout ? reference->memories[index].bytes : bytes_of_fellows(node, memory), health);
    }
    if (prescribed && health.findings.size() == before)
        check_size("the node", total_bytes(node), "the reference", total_bytes(*reference), health);
}

}  // namespace

Health check(const Node& node, const Node* reference) {
    Health health;
    if (!node.caveat.empty()) health.notes.push_back(printable(node.caveat));
    check_cards(node, reference, health);
    check_nics(node, reference, health);
    check_cores(node, reference, health);
    check_memory(node, reference, health);
    return health;
}

}  // namespace tilebind
