#include "node/nics.hpp"

#include "base/text.hpp"
#include "node/locality.hpp"

namespace tilebind {
namespace {

constexpr std::array fabrics_best_first{Fabric::slingshot, Fabric::efa,  Fabric::infiniband,
                                        Fabric::omnipath,  Fabric::roce, Fabric::ethernet};
static_assert(fabrics_best_first.size() == enum_names<Fabric>.size());

/// Drops the ports that the fastest beats by more than `factor`. One whose speed is unknown stays.
void drop_slower(const Node& node, std::vector<int>& nics, int factor, auto speed_of) {
    std::int64_t fastest = 0;
    for (const int nic : nics) fastest = std::max<std::int64_t>(fastest, speed_of(node.nics[nic]));
    std::erase_if(nics, [&](int nic) {
        const std::int64_t speed = speed_of(node.nics[nic]);
        return speed > 0 && speed * factor < fastest;
    });
}

/// A slower port on a network of its own is there for something else, as a BlueField's is for storage.
void drop_side_networks(const Node& node, std::vector<int>& nics) {
    const auto fastest = all_least(nics, [&](int nic) { return -node.nics[nic].rate; });
    const auto lies_apart = [&](const Nic& nic, std::string Nic::*network) {
        const auto is_on_it = [&](int other) { return node.nics[other].*network == nic.*network; };
        return !(nic.*network).empty() && std::ranges::none_of(fastest, is_on_it);
    };
    std::erase_if(nics, [&](int index) {
        const auto& nic = node.nics[index];
        const bool has_other_subnet = nic.fabric == Fabric::infiniband && lies_apart(nic, &Nic::subnet);
        return nic.rate > 0 && (lies_apart(nic, &Nic::ip_network) || has_other_subnet);
    });
}

/// A NIC without CPUs is one whose place is unknown.
bool may_be_local(const Nic& nic, const CpuSet& cpus) { return nic.cpus.empty() || nic.cpus.intersects(cpus); }

std::vector<int> nearest_to(const Node& node, const std::vector<int>& candidates, const CpuSet& cpus,
                            const auto& place) {
    // Any local port beats all others, whose distances are dear to work out.
    auto local = candidates;
    if (std::ranges::any_of(local, [&](int nic) { return node.nics[nic].cpus.intersects(cpus); }))
        std::erase_if(local, [&](int nic) { return !may_be_local(node.nics[nic], cpus); });
    return all_least(local, [&](int nic) { return nic_distance(node, node.nics[nic], place); });
}

}  // namespace

NicDistance nic_distance(const Node& node, const Nic& nic, const CpuSet& cpus) {
    const int distance = node.distance(cpus, nic.cpus);
    if (distance <= same_numa_distance) return {Nearness::numa_node, distance};
    return {distance <= furthest_in_socket ? Nearness::socket : Nearness::machine, distance};
}

NicDistance nic_distance(const Node& node, const Nic& nic, DeviceId device) {
    const auto& card = node.card(device);
    const auto common = static_cast<int>(std::ranges::mismatch(card.bridges, nic.bridges).in1 - card.bridges.begin());
    // A virtual machine may hang the devices of every socket on one host bridge.
    if (common == 0 || !may_be_local(nic, card.cpus)) return nic_distance(node, nic, card.cpus);
    return {common > 1 ? Nearness::pcie_switch : Nearness::host_bridge, -common};
}

std::vector<int> nearest_nics(const Node& node, const std::vector<int>& candidates, DeviceId device) {
    return nearest_to(node, candidates, node.card(device).cpus, device);
}

std::vector<int> nearest_nics(const Node& node, const std::vector<int>& candidates, const CpuSet& cpus) {
    return nearest_to(node, candidates, cpus, cpus);
}

std::vector<int> nics_of_gpus(const Node& node, const std::vector<int>& candidates) {
    std::vector<int> nics;
    for (int card = 0; card < count_of(node.cards); ++card) {
        if (node.cards[card].integrated) continue;
        append(nics, nearest_nics(node, candidates, DeviceId{card}));
    }
    sort_unique(nics);
    return nics.empty() ? candidates : nics;
}

std::string port_name(const Nic& nic) { return fmt::format("{}:{}", nic.device, nic.port); }

std::string_view unit_number(std::string_view name) { return name.substr(name.find_last_not_of("0123456789") + 1); }

std::string gid_prefix(std::string_view gid) { return std::string(gid.substr(0, gid.size() / 2)); }

bool is_better(Fabric fabric, Fabric than) {
    return index_of(fabrics_best_first, fabric) < index_of(fabrics_best_first, than);
}

bool is_container_bridge(std::string_view interface) {
    constexpr std::array prefixes{"docker", "br-", "virbr", "cni", "podman", "lxcbr", "lxdbr"};
    return std::ranges::any_of(prefixes, [&](const char* start) { return interface.starts_with(start); });
}

bool defeats_numa_policy(const Node& node, const CpuSet& cpus) {
    const auto serves = [&](const Memory& memory) { return is_home_of(memory, cpus); };
    return std::ranges::count_if(node.memories, serves) > 1 && usable_nics(node).size() > 1;
}

std::string numa_policy_note(int rank, const CpuSet& cpus) {
    return fmt::format(
        "rank {} spans NUMA nodes with CPUs {}, so under MPICH_OFI_NIC_POLICY=NUMA Cray MPICH stops a job of several "
        "nodes; unset that variable, or keep each rank within one NUMA node",
        rank, cpus.list());
}

std::string_view nic_fault(const Nic& nic) {
    if (nic.management) return "manages an NVSwitch";
    // Discovery leaves Wi-Fi out, but a stored snapshot may hold it.
    if (nic.fabric == Fabric::ethernet && nic.name.starts_with("wl")) return "is wireless";
    if (!nic.up) return "is down";
    return nic.access == Access::open ? "" : "is not open to this job";
}

std::vector<int> usable_nics(const Node& node) {
    const auto rate = [](const Nic& nic) { return nic.rate; };
    const auto slot = [](const Nic& nic) { return nic.pcie.bandwidth; };
    std::vector<int> direct;
    std::vector<int> plain;
    for (int index = 0; index < count_of(node.nics); ++index)
        if (nic_fault(node.nics[index]).empty())
            (node.nics[index].fabric == Fabric::ethernet ? plain : direct).push_back(index);
    // Whatever its fabric, a port on so narrow a link is not there for a job's traffic.
    constexpr int out_of_class = 8;
    drop_slower(node, direct, out_of_class, slot);

    auto nics = direct.empty() ? std::move(plain) : std::move(direct);
    for (const auto fabric : fabrics_best_first) {
        const auto is_other = [&](int nic) { return node.nics[nic].fabric != fabric; };
        if (!std::ranges::all_of(nics, is_other)) std::erase_if(nics, is_other);
    }
    // Half the rate on a GPU's own switch still beats a NIC that is further away and shared. The slots of one
    // machine often differ twofold, and their rates in generations a little more.
    drop_slower(node, nics, 2, rate);
    drop_slower(node, nics, 3, slot);
    drop_side_networks(node, nics);
    return nics;
}

}  // namespace tilebind
