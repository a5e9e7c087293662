#include "probe/cards.hpp"

#include <map>

#include "base/text.hpp"
#include "node/max_series.hpp"

namespace tilebind {

std::optional<Vendor> gpu_vendor(int vendor_id, int device_id, int class_id) {
    constexpr int display_classes = 0x03;
    constexpr int accelerator_class = 0x1200;  // AMD Instinct MI300.
    constexpr std::array ati_server_displays{0x515e, 0x4752};
    const bool display = class_id >> 8 == display_classes;
    if (vendor_id == 0x8086 && display) return Vendor::intel;
    if (vendor_id == 0x10de && display) return Vendor::nvidia;
    if (vendor_id == 0x1002 && (display || class_id == accelerator_class) && !holds(ati_server_displays, device_id))
        return Vendor::amd;
    return std::nullopt;
}

Card make_card(Vendor vendor, std::string pci, int device_id, CpuSet cpus) {
    Card card;
    card.vendor = vendor;
    card.pci = std::move(pci);
    card.device_id = device_id;
    card.cpus = std::move(cpus);
    // Intel's chipsets fix the address of their integrated GPU.
    card.integrated = vendor == Vendor::intel && card.pci.starts_with("0000:00:02.") && !card.is_max_series();
    if (card.is_max_series()) set_parts(card, PartKind::tile, max_series_tiles(device_id));
    return card;
}

void set_parts(Card& card, PartKind kind, int count) {
    Part part;
    part.kind = kind;
    card.parts.assign(count > 1 ? count : 0, part);
}

void sort_cards(Node& node) {
    // A longer address has a larger domain.
    std::stable_sort(node.cards.begin(), node.cards.end(), [](const Card& a, const Card& b) {
        return a.pci.size() != b.pci.size() ? a.pci.size() < b.pci.size() : a.pci < b.pci;
    });
}

void drop_unusable_uuids(Node& node) {
    std::vector<Identity*> devices;
    for (auto& card : node.cards) {
        devices.push_back(&card);
        for (auto& part : card.parts) devices.push_back(&part);
    }
    std::map<std::string, int> uses;
    for (const auto* device : devices) ++uses[device->uuid];
    for (auto* device : devices)
        if (uses[device->uuid] > 1 || without(device->uuid, "GPU-0?").empty()) device->uuid.clear();
}

}  // namespace tilebind
