#pragma once

#include <compare>
#include <string>
#include <vector>

#include "tilebind/environment.hpp"
#include "tilebind/node.hpp"

namespace tilebind {

/// Whether Cray MPICH is told to choose each rank's NIC by its NUMA node.
inline bool has_numa_nic_policy(const Environment& environment) {
    return environment.get("MPICH_OFI_NIC_POLICY") == "NUMA";
}

/// What a NIC shares with a device or with some CPUs, nearest first.
enum class Nearness { pcie_switch, host_bridge, numa_node, socket, machine };
template <>
inline constexpr auto enum_names<Nearness> = std::to_array<std::string_view>({"PCIe switch", "host bridge", "NUMA node",
                                                                              "socket", "machine"});

/// The lesser is the nearer.
struct NicDistance {
    Nearness shares = Nearness::machine;
    int within = 0;  ///< Orders NICs that share the same: by the bridges in common, or by NUMA distance.

    auto operator<=>(const NicDistance&) const = default;
};

NicDistance nic_distance(const Node& node, const Nic& nic, DeviceId device);
NicDistance nic_distance(const Node& node, const Nic& nic, const CpuSet& cpus);

/// Those of `candidates`, indices into `Node::nics`, that are nearest and equally near.
std::vector<int> nearest_nics(const Node& node, const std::vector<int>& candidates, DeviceId device);
std::vector<int> nearest_nics(const Node& node, const std::vector<int>& candidates, const CpuSet& cpus);
/// Those that are nearest to some GPU, or all on a node without one. The rest often lead to a storage network.
std::vector<int> nics_of_gpus(const Node& node, const std::vector<int>& candidates);

/// MB/s. The ports that manage NVSwitches have two lanes.
inline constexpr int management_link_bandwidth = 4000;

/// "mlx5_0:1".
std::string port_name(const Nic& nic);
/// The digits that end a name: "3" of "cxi3" and of "hfi1_3".
std::string_view unit_number(std::string_view name);
/// The first four groups of a GID: "fe80:0000:0000:0000".
std::string gid_prefix(std::string_view gid);
/// Whether a plan prefers the first fabric to the second.
bool is_better(Fabric fabric, Fabric than);

/// Stands in `Node::tcp_interfaces` where there is none, since an empty list says that nothing is known.
inline constexpr std::string_view no_interface = "-";
/// By its name, a bridge that leads only to this node's containers or virtual machines.
bool is_container_bridge(std::string_view interface);

/// Whether Cray MPICH would stop a rank on these CPUs if it had to choose its NIC by NUMA node.
bool defeats_numa_policy(const Node& node, const CpuSet& cpus);
/// What to say of such a rank.
std::string numa_policy_note(int rank, const CpuSet& cpus);

/// Why a job cannot use the port at all, such as "is down"; empty if it can.
std::string_view nic_fault(const Nic& nic);
/// The ports that a plan chooses from, as indices into `Node::nics`: those without a fault, of the best fabric, and
/// not far slower than their fellows.
std::vector<int> usable_nics(const Node& node);

}  // namespace tilebind
