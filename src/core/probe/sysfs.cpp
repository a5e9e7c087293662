#include "probe/sysfs.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/cards.hpp"
#include "probe/sysfs_nics.hpp"
#include "probe/vendors.hpp"

namespace tilebind {
namespace {

/// Adds cards that hwloc's topology lacks, as one from HWLOC_XMLFILE or a sandbox without a PCI tree may.
void add_missing_cards(Node& node, const KernelFiles& files, Vendor vendor) {
    for (const auto folder : probe_of(vendor).card_folders)
        for (const auto& entry : list_folder(files.path(folder))) {
            if (normal_pci_address(entry) != entry || holds(node.cards, entry, &Card::pci)) continue;
            const auto local = CpuSet::parse(read_value(files.pci(entry) + "/local_cpulist")) & node.cpus();
            const auto device_id = static_cast<int>(wide_number(read_value(files.pci(entry) + "/device")));
            node.cards.push_back(make_card(vendor, entry, device_id, local.empty() ? node.cpus() : local));
        }
}

/// An SR-IOV function that the host's GPU driver does not hold is there for a virtual machine.
void drop_lent_functions(Node& node, const KernelFiles& files) {
    std::erase_if(node.cards, [&](const Card& card) {
        const auto holds_it = [&](std::string_view driver) {
            return exists(files.path(fmt::format("{}/{}", driver, card.pci)));
        };
        if (card.pci.empty() || std::ranges::any_of(probe_of(card.vendor).card_folders, holds_it)) return false;
        const bool is_further_function = !card.pci.ends_with(":00.0");
        return exists(files.pci(card.pci) + "/physfn") ||
               (is_further_function && holds_it("/sys/bus/pci/drivers/vfio-pci"));
    });
}

/// Each line of the file gives a window's first address, its last, and flags.
std::uint64_t largest_window(const std::string& resource_file) {
    const auto text = read_value(resource_file);
    std::uint64_t largest = 0;
    for (const auto line : split(text, '\n')) {
        const auto fields = split(line, ' ');
        if (fields.size() < 2) continue;
        const auto first = wide_number(fields[0]);
        const auto last = wide_number(fields[1]);
        if (last > first) largest = std::max<std::uint64_t>(largest, last - first + 1);
    }
    return largest;
}

/// NVIDIA tells a card's memory only through its driver, so this is what tells a weak card from a strong one.
void read_apertures(Node& node, const KernelFiles& files) {
    const auto is_unlike = [&](const Card& card) { return card.device_id != node.cards.front().device_id; };
    if (std::ranges::none_of(node.cards, is_unlike)) return;
    for (auto& card : node.cards) card.aperture_bytes = largest_window(files.pci(card.pci) + "/resource");
}

}  // namespace

void read_kernel_drivers(Node& node, const std::string& root) {
    const KernelFiles files(root);
    node.links.clear();
    for (const auto& facts : vendor_facts) add_missing_cards(node, files, facts.vendor);
    drop_lent_functions(node, files);
    sort_cards(node);
    for (auto& card : node.cards) card.access = Access::no_driver;
    for (const auto& facts : vendor_facts) probe_of(facts.vendor).read_kernel(node, files);
    node.has_wsl_gpus = node.cards.empty() && exists(files.path("/dev/dxg"));
    drop_unusable_uuids(node);
    read_apertures(node, files);
    read_ports(node, files);
}

}  // namespace tilebind
