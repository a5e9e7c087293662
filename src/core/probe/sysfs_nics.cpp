#include "probe/sysfs_nics.hpp"

#include <arpa/inet.h>

#include <bit>

#include "base/files.hpp"
#include "node/nics.hpp"

namespace tilebind {
namespace {

/// Some drivers never set the state, which then reads "unknown".
bool is_running(std::string_view operstate) { return operstate == "up" || operstate == "unknown"; }

std::string interface_value(const Nic& nic, const KernelFiles& files, std::string_view name) {
    return read_value(files.path(fmt::format("/sys/class/net/{}/{}", nic.name, name)));
}

std::string port_folder(const Nic& nic, const KernelFiles& files) {
    return files.path(fmt::format("/sys/class/infiniband/{}/ports/{}", nic.device, nic.port));
}

void read_verbs_port(Nic& nic, const KernelFiles& files) {
    const auto port = port_folder(nic, files);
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

/// A line of the kernel's IPv4 routing table.
struct Route {
    std::string interface;
    bool is_default = false;
    std::string network;  ///< Set where the interface is on it, with no gateway between.
};

std::vector<Route> read_routes(const KernelFiles& files) {
    enum Column { interface, destination, gateway, mask = 7, columns };
    std::vector<Route> routes;
    const auto table = read_value(files.path("/proc/net/route"));
    for (const auto line : split_nonempty(table, '\n')) {
        auto fields = split(line, '\t');
        fields.resize(columns);
        if (fields[interface] == "Iface" || fields[interface] == "*") continue;
        const auto address = [&](Column column) {
            return ntohl(static_cast<std::uint32_t>(leading_number(fields[column], 16).value_or(0)));
        };
        const auto to = address(destination);
        auto& route = routes.emplace_back(Route{std::string(fields[interface]), to == 0, ""});
        if (address(gateway) == 0 && address(mask) != 0)
            route.network = fmt::format("{}.{}.{}.{}/{}", to >> 24, to >> 16 & 255, to >> 8 & 255, to & 255,
                                        std::popcount(address(mask)));
    }
    return routes;
}

/// Separate InfiniBand fabrics mostly keep the default prefix, but each has a manager of its own.
void read_subnets(Nic& nic, const std::vector<Route>& routes, const KernelFiles& files) {
    for (const auto& route : routes)
        if (route.interface == nic.name && nic.ip_network.empty()) nic.ip_network = route.network;
    if (nic.fabric != Fabric::infiniband) return;
    const auto port = port_folder(nic, files);
    nic.subnet = gid_prefix(read_value(port + "/gids/0"));
    if (const auto manager = read_value(port + "/sm_lid"); !manager.empty()) nic.subnet += "/" + manager;
}

/// UCX refuses a bridge. Any other virtual interface must rest on another, as a bond does, or be the way out.
bool leads_to_other_nodes(const Route& route, const KernelFiles& files) {
    if (is_container_bridge(route.interface)) return false;
    const auto entries = list_folder(files.path("/sys/devices/virtual/net/" + route.interface));
    const auto is_lower = [](const std::string& entry) { return entry.starts_with("lower_"); };
    return !holds(entries, "bridge") && (entries.empty() || route.is_default || std::ranges::any_of(entries, is_lower));
}

/// The routing table also has bonds, VLANs and a container's own interface, and none that lacks an address.
std::vector<std::string> read_tcp_interfaces(const Node& node, const std::vector<Route>& routes,
                                             const KernelFiles& files) {
    std::vector<std::string> names;
    for (const auto& route : routes)
        if (!holds(names, route.interface) && leads_to_other_nodes(route, files)) names.push_back(route.interface);
    // As on a network without IPv4.
    if (std::ranges::all_of(routes, is_container_bridge, &Route::interface))
        for (const auto& nic : node.nics)
            if (is_running(interface_value(nic, files, "operstate"))) names.push_back(nic.name);
    if (names.empty() && !routes.empty()) names.emplace_back(no_interface);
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
    if (std::ranges::none_of(node.nics, uses_verbs)) return;
    const auto routes = read_routes(files);
    node.tcp_interfaces = read_tcp_interfaces(node, routes, files);
    if (usable.size() > 1)
        for (const int index : usable) read_subnets(node.nics[index], routes, files);
}

}  // namespace tilebind
