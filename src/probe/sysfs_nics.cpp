#include "probe/sysfs_nics.hpp"

#include "base/files.hpp"
#include "node/nics.hpp"

namespace tilebind {
namespace {

/// Some drivers never set the state, which then reads "unknown".
bool is_running(std::string_view operstate) { return operstate == "up" || operstate == "unknown"; }

std::string interface_value(const Nic& nic, const KernelFiles& files, std::string_view name) {
    return read_value(files.path(fmt::format("/sys/class/net/{}/{}", nic.name, name)));
}

void read_verbs_port(Nic& nic, const KernelFiles& files) {
    const auto port = files.path(fmt::format("/sys/class/infiniband/{}/ports/{}", nic.device, nic.port));
    nic.up = read_value(port + "/state").starts_with("4:");
    if (nic.up) nic.rate = thousandths(read_value(port + "/rate"));
    for (const int number : numbered_entries(files.pci(nic.pci) + "/infiniband_verbs", "uverbs"))
        nic.device_file = fmt::format("/dev/infiniband/uverbs{}", number);
    if (nic.fabric != Fabric::infiniband && nic.fabric != Fabric::roce) return;
    const auto layer = read_value(port + "/link_layer");
    if (layer == "InfiniBand") nic.fabric = Fabric::infiniband;
    if (layer == "Ethernet") nic.fabric = Fabric::roce;
    // Only root may read this, and it is slow, so no wider link is asked.
    if (nic.fabric == Fabric::infiniband && !nic.management && nic.pcie.bandwidth <= management_link_bandwidth)
        nic.management = read_value(files.pci(nic.pci) + "/vpd").find("SMDL=SW_MNG") != std::string::npos;
}

/// Slingshot and Omni-Path have a file named for the device, once the module that serves programs is loaded.
void find_own_device_file(Nic& nic, const KernelFiles& files, std::string_view family, std::string_view kernel_class) {
    if (exists(files.path(kernel_class)) || !numbered_entries(files.path("/dev"), family).empty())
        nic.device_file = "/dev/" + nic.device;
}

void read_port(Nic& nic, const KernelFiles& files) {
    if (nic.fabric == Fabric::ethernet || nic.fabric == Fabric::slingshot) {
        const auto state = interface_value(nic, files, "operstate");
        nic.up = state.empty() || is_running(state);
    } else {
        read_verbs_port(nic, files);
    }
    if (nic.fabric == Fabric::slingshot) {
        for (const int number : numbered_entries(files.pci(nic.pci) + "/cxi", "cxi"))
            nic.device = fmt::format("cxi{}", number);
        find_own_device_file(nic, files, "cxi", "/sys/class/cxi_user");
    }
    if (nic.fabric == Fabric::omnipath) find_own_device_file(nic, files, "hfi1_", "/sys/class/hfi1_user");
    if (!nic.device_file.empty() && files.obstacle_at(nic.device_file)) nic.access = Access::denied;
}

/// The routing table also has bonds, VLANs and a container's own interface, and none that lacks an address.
std::vector<std::string> read_tcp_interfaces(const Node& node, const KernelFiles& files) {
    std::vector<std::string> names;
    const auto routes = read_value(files.path("/proc/net/route"));
    for (const auto line : split(routes, '\n'))
        if (const auto name = line.substr(0, line.find('\t')); name != "Iface" && name != "*") names.emplace_back(name);
    // As on a network without IPv4.
    if (names.empty())
        for (const auto& nic : node.nics)
            if (is_running(interface_value(nic, files, "operstate"))) names.push_back(nic.name);
    sort_unique(names);
    return names;
}

}  // namespace

void read_interface_rate(Nic& nic, const KernelFiles& files) {
    if (nic.up && nic.rate == 0) nic.rate = whole_number(interface_value(nic, files, "speed")).value_or(0);
}

void read_ports(Node& node, const KernelFiles& files) {
    for (auto& nic : node.nics) read_port(nic, files);
    const auto usable = usable_nics(node);
    if (usable.size() > 1 && node.nics[usable.front()].fabric == Fabric::ethernet)
        for (const int index : usable) read_interface_rate(node.nics[index], files);
    const auto uses_verbs = [](const Nic& nic) {
        return nic.fabric == Fabric::infiniband || nic.fabric == Fabric::roce;
    };
    if (std::any_of(node.nics.begin(), node.nics.end(), uses_verbs))
        node.tcp_interfaces = read_tcp_interfaces(node, files);
}

}  // namespace tilebind
