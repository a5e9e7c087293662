#include "probe/cards.hpp"

#include <map>

#include "base/text.hpp"
#include "probe/vendors.hpp"

namespace tilebind {

std::optional<Vendor> gpu_vendor(int vendor_id, int device_id, int class_id) {
    for (const auto& facts : vendor_facts)
        if (facts.pci_id == vendor_id && probe_of(facts.vendor).is_gpu(device_id, class_id)) return facts.vendor;
    return std::nullopt;
}

Card make_card(Vendor vendor, std::string pci, int device_id, CpuSet cpus) {
    Card card;
    card.vendor = vendor;
    card.pci = std::move(pci);
    card.device_id = device_id;
    card.cpus = std::move(cpus);
    probe_of(vendor).describe(card);
    return card;
}

void set_parts(Card& card, int count) {
    Part part;
    part.kind = facts_of(card.vendor).parts;
    card.parts.assign(count > 1 ? count : 0, part);
}

void set_access(Card& card, std::optional<Obstacle> obstacle) {
    card.access = obstacle ? Access::denied : Access::open;
    card.obstacle = obstacle.value_or(Obstacle::cgroup);
}

void sort_cards(Node& node) {
    // A longer address has a larger domain.
    std::ranges::stable_sort(node.cards, {}, [](const Card& card) { return std::pair(card.pci.size(), card.pci); });
}

void drop_unusable_uuids(Node& node) {
    std::vector<Identity*> devices;
    for (auto& card : node.cards) {
        devices.push_back(&card);
        for (auto& part : card.parts) devices.push_back(&part);
    }
    std::map<std::string, int> uses;
    for (const auto* device : devices) ++uses[device->uuid];
    for (auto* device : devices) {
        if (without(device->uuid, "GPU-0?").empty()) device->uuid.clear();
        if (!device->uuid.empty() && uses[device->uuid] > 1) device->shared_uuid = std::exchange(device->uuid, {});
    }
}

}  // namespace tilebind
