#include <set>

#include "base/text.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/node.hpp"

namespace tilebind {
namespace {

void require_at_most(std::size_t count, int limit, std::string_view what) {
    if (count > static_cast<std::size_t>(limit)) refuse("it has {} {}; the limit is {}", count, what, limit);
}

void require_number(int number, std::string_view what) {
    if (number < 0 || number >= limits::cpus) refuse("{} {} is outside 0 to {}", what, number, limits::cpus - 1);
}

CpuSet validate_cores(const Node& node) {
    if (node.cores.empty()) refuse("it has no cores");
    CpuSet seen;
    for (const auto& core : node.cores) {
        if (core.cpus.empty()) refuse("a core has no CPU");
        if (core.cpus.intersects(seen)) refuse("CPU {} belongs to two cores", (core.cpus & seen).list());
        require_number(core.cpus.last(), "CPU");
        require_number(core.socket, "socket");
        require_number(core.cache, "cache");
        seen |= core.cpus;
    }
    if (!seen.contains(node.allowed_cpus)) refuse("it allows CPUs {} that it lacks", (node.allowed_cpus - seen).list());
    return seen;
}

void validate_cards(const Node& node, const CpuSet& cpus) {
    require_at_most(node.cards.size(), limits::cards, "cards");
    std::pair<std::size_t, std::string_view> previous;
    std::set<std::string> uuids;
    const auto require_unique = [&](const Identity& device) {
        if (!device.uuid.empty() && !uuids.insert(device.uuid).second)
            refuse("two devices have the UUID {}", shown(device.uuid));
    };
    for (const auto& card : node.cards) {
        require_at_most(card.parts.size(), limits::parts_per_card, "parts on one card");
        if (!card.cpus.intersects(cpus)) refuse("card {} is local to none of its CPUs", shown(card.pci));
        if (card.vendor == Vendor::intel && card.parts.size() == 1)
            refuse("card {} lists one tile; a card that is one device lists none", shown(card.pci));
        require_unique(card);
        std::ranges::for_each(card.parts, require_unique);
        if (card.pci.empty()) continue;
        if (normal_pci_address(card.pci) != card.pci) refuse("{} is no PCI address like 0000:18:00.0", shown(card.pci));
        const std::pair<std::size_t, std::string_view> place(card.pci.size(), card.pci);
        if (place <= previous) refuse("card {} is out of order; cards go by ascending PCI address", card.pci);
        previous = place;
    }
    require_at_most(node.leaves().size(), limits::devices, "devices");
}

}  // namespace

void validate(const Node& node) {
    validate_cards(node, validate_cores(node));
    require_at_most(node.memories.size(), limits::memories, "NUMA nodes");
    require_at_most(node.nics.size(), limits::nics, "NICs");
    require_at_most(node.links.size(), limits::links, "links");
    for (const auto& memory : node.memories) {
        require_number(memory.id, "NUMA node");
        if (!memory.distances.empty() && memory.distances.size() != node.memories.size())
            refuse("NUMA node {} has {} distances for {} nodes", memory.id, memory.distances.size(),
                   node.memories.size());
        for (const int distance : memory.distances) require_number(distance, "distance");
    }
    for (const auto& link : node.links)
        if (!node.has(link.from) || !node.has(link.to))
            refuse("the link from {} to {} names a device that it lacks", link.from.name(), link.to.name());
}

}  // namespace tilebind
