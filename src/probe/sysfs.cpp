#include "probe/sysfs.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/cards.hpp"
#include "probe/sysfs_nics.hpp"
#include "probe/sysfs_vendors.hpp"

namespace tilebind {
namespace {

/// Adds cards that hwloc's topology lacks, as one from HWLOC_XMLFILE or a sandbox without a PCI tree may.
void add_missing_cards(Node& node, const KernelFiles& files) {
    constexpr std::array<std::pair<std::string_view, Vendor>, 5> folders{
        {{"/sys/bus/pci/drivers/i915", Vendor::intel},
         {"/sys/bus/pci/drivers/xe", Vendor::intel},
         {"/sys/bus/pci/drivers/amdgpu", Vendor::amd},
         {"/sys/bus/pci/drivers/nvidia", Vendor::nvidia},
         {"/proc/driver/nvidia/gpus", Vendor::nvidia}}};
    for (const auto& [folder, vendor] : folders)
        for (const auto& entry : list_folder(files.path(folder))) {
            const auto known = [&](const Card& card) { return card.pci == entry; };
            if (normal_pci_address(entry) != entry || std::any_of(node.cards.begin(), node.cards.end(), known))
                continue;
            const auto local = CpuSet::parse(read_value(files.pci(entry) + "/local_cpulist")) & node.cpus();
            const auto device_id = static_cast<int>(wide_number(read_value(files.pci(entry) + "/device")));
            node.cards.push_back(make_card(vendor, entry, device_id, local.empty() ? node.cpus() : local));
        }
    sort_cards(node);
}

void read_intel_card(Card& card, const KernelFiles& files) {
    const auto device = files.pci(card.pci);
    const auto renderers = numbered_entries(device + "/drm", "renderD");
    if (renderers.empty()) return;
    card.access = files.access_to("/dev/dri/renderD", renderers.front());
    auto tiles = numbered_entries(device, "tile");
    // i915 lists GTs, and outside the Max series the second one is a media unit.
    if (tiles.empty() && card.is_max_series())
        for (const int number : numbered_entries(device + "/drm", "card"))
            tiles = numbered_entries(fmt::format("{}/drm/card{}/gt", device, number), "gt");
    if (!tiles.empty()) set_parts(card, PartKind::tile, count_of(tiles));
}

}  // namespace

void read_kernel_drivers(Node& node, const std::string& root) {
    const KernelFiles files(root);
    node.links.clear();
    add_missing_cards(node, files);
    for (auto& card : node.cards) {
        card.access = Access::no_driver;
        if (card.vendor == Vendor::intel) read_intel_card(card, files);
        if (card.vendor == Vendor::nvidia) {
            card.parts.clear();
            read_nvidia_card(card, files);
        }
    }
    read_amd_cards(node, files);
    add_sandboxed_nvidia_cards(node, files);
    drop_unusable_uuids(node);
    read_ports(node, files);
}

}  // namespace tilebind
