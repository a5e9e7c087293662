#include "probe/health.hpp"

#include "base/files.hpp"
#include "probe/sysfs_nics.hpp"

namespace tilebind {
namespace {

void read_pcie_link(PcieLink& link, const std::string& folder) {
    // "16.0 GT/s PCIe", or "Unknown".
    const auto speed = [&](const char* file) { return thousandths(read_value(folder + file)); };
    const auto width = [&](const char* file) {
        constexpr int widest = 32;  // A function without a link of its own says 0, 63 or 255.
        const int lanes = whole_number(read_value(folder + file)).value_or(0);
        return lanes <= widest ? lanes : 0;
    };
    link.speed = speed("/current_link_speed");
    link.max_speed = speed("/max_link_speed");
    link.width = width("/current_link_width");
    link.max_width = width("/max_link_width");
}

}  // namespace

void read_health(Node& node, const std::string& root) {
    const KernelFiles files(root);
    // The kernel's own list of offline CPUs also holds empty sockets.
    const auto cpus = files.path("/sys/devices/system/cpu");
    node.offline_cpus = CpuSet::parse(read_value(cpus + "/present")) - CpuSet::parse(read_value(cpus + "/online"));
    for (auto& card : node.cards)
        if (!card.pci.empty()) read_pcie_link(card.pcie, files.pci(card.pci));
    for (auto& nic : node.nics) {
        read_pcie_link(nic.pcie, files.pci(nic.pci));
        read_interface_rate(nic, files);
    }
}

}  // namespace tilebind
