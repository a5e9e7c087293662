#include "base/files.hpp"
#include "node/intel_products.hpp"
#include "probe/cards.hpp"
#include "probe/topology.hpp"
#include "probe/vendors.hpp"

namespace tilebind {
namespace {

void describe_intel_card(Card& card) {
    // Chipsets fix the address of their integrated GPU, but a virtual machine may put any card there.
    const auto family = intel_family(card.device_id);
    card.integrated = family ? family == IntelFamily::integrated : card.pci.starts_with("0000:00:02.");
    set_parts(card, max_series_tiles(card.device_id));
}

void read_intel_card(Card& card, const KernelFiles& files, const std::vector<std::string>& links) {
    const auto device = files.pci(card.pci);
    const auto renderers = numbered_entries(device + "/drm", "renderD");
    if (renderers.empty()) return;
    set_access(card, files.obstacle_at("/dev/dri/renderD", renderers.front()));
    if (card.access == Access::open && !links.empty() && !holds(links, "pci-" + card.pci + "-render"))
        set_access(card, Obstacle::no_link);
    auto tiles = numbered_entries(device, "tile");
    // i915 lists GTs, and outside the Max series the second one is a media unit.
    if (tiles.empty() && card.is_max_series())
        for (const int number : numbered_entries(device + "/drm", "card"))
            tiles = numbered_entries(fmt::format("{}/drm/card{}/gt", device, number), "gt");
    if (!tiles.empty()) set_parts(card, count_of(tiles));
}

void read_intel_cards(Node& node, const KernelFiles& files) {
    if (!has_card_of(node, Vendor::intel)) return;
    const auto links = list_folder(files.path("/dev/dri/by-path"));
    for (auto& card : node.cards)
        if (card.vendor == Vendor::intel) read_intel_card(card, files, links);
}

}  // namespace

const VendorProbe intel_probe{
    .is_gpu = [](int /*device_id*/, int class_id) { return is_display_class(class_id); },
    .describe = describe_intel_card,
    .identify =
        [](Identity& device, hwloc_obj_t os_device) {
            if (auto uuid = info_of(os_device, "LevelZeroUUID"); !uuid.empty()) device.uuid = std::move(uuid);
        },
    .link_matrix = "XeLinkBandwidth",
    // hwloc records one lane's bit rate in units of 2^20, and a link has four lanes.
    .link_scale = 0.524,
    .card_folders = {"/sys/bus/pci/drivers/i915", "/sys/bus/pci/drivers/xe"},
    .read_kernel = read_intel_cards,
};

}  // namespace tilebind
