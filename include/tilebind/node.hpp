#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "tilebind/bitmap.hpp"
#include "tilebind/enum_names.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

enum class Vendor { intel, nvidia, amd };
template <>
inline constexpr auto enum_names<Vendor> = name_list("intel", "nvidia", "amd");

enum class PartKind { tile, partition, mig };
template <>
inline constexpr auto enum_names<PartKind> = name_list("tile", "partition", "mig");

/// Whether the job can use a device. Runtimes number only the open ones.
enum class Access { open, denied, no_driver };
template <>
inline constexpr auto enum_names<Access> = name_list("open", "denied", "no_driver");

/// `other` is a NUMA node without CPUs that is not known to be fast: CXL, persistent or GPU memory.
enum class MemoryKind { standard, hbm, other };
template <>
inline constexpr auto enum_names<MemoryKind> = name_list("standard", "hbm", "other");

enum class Fabric { ethernet, roce, infiniband, slingshot, efa, omnipath };
template <>
inline constexpr auto enum_names<Fabric> = name_list("ethernet", "roce", "infiniband", "slingshot", "efa", "omnipath");

/// What keeps a job from a card that is `Access::denied`: its device cgroup or container, the owner and mode of the
/// card's device file, or the lack of the link in /dev/dri/by-path by which Intel's driver finds the card.
/// `not_made` is said of an open card: NVIDIA's device files are made on first use.
enum class Obstacle { cgroup, permissions, no_link, not_made };
template <>
inline constexpr auto enum_names<Obstacle> = name_list("cgroup", "permissions", "no_link", "not_made");

/// Where all cores are alike, they are `performance`.
enum class CoreKind { performance, efficiency };
template <>
inline constexpr auto enum_names<CoreKind> = name_list("performance", "efficiency");

/// A physical device: a card, one of its parts, or a compute slice. It does not depend on any mask.
struct DeviceId {
    int card = 0;
    int part = -1;
    int slice = -1;

    /// "gpu2", "gpu2.1" or "gpu2.1.3". A slice of a card without tiles is "gpu2.0.3".
    [[nodiscard]] std::string name() const;
    [[nodiscard]] DeviceId whole_card() const { return {card}; }
    [[nodiscard]] DeviceId without_slice() const { return {card, part}; }
    /// Whether `other` is this device or lies inside it.
    [[nodiscard]] bool contains(DeviceId other) const;
#if __cplusplus >= 202002L
    auto operator<=>(const DeviceId&) const = default;
#else
    bool operator==(const DeviceId& other) const {
        return std::tie(card, part, slice) == std::tie(other.card, other.part, other.slice);
    }
    bool operator!=(const DeviceId& other) const { return !(*this == other); }
    bool operator<(const DeviceId& other) const {
        return std::tie(card, part, slice) < std::tie(other.card, other.part, other.slice);
    }
#endif
};

struct Core {
    CpuSet cpus;
    int socket = 0;
    int cache = 0;  ///< Its last-level cache, numbered over the node.
    CoreKind kind = CoreKind::performance;

    bool operator==(const Core& other) const;
};

struct Memory {
    int id = 0;   ///< The NUMA node number.
    CpuSet cpus;  ///< The CPUs that it is local to, also when it has none of its own.
    MemoryKind kind = MemoryKind::standard;
    std::uint64_t bytes = 0;
    std::vector<int> distances;  ///< To each entry of Node::memories; empty if unknown.

    bool operator==(const Memory& other) const;
};

/// The weakest link from a PCI function to the CPU. 0 is unknown. Only `inspect_node` reads widths and speeds.
struct PcieLink {
    int speed = 0;  ///< MT/s a lane. Many GPUs lower it while they idle.
    int width = 0;  ///< Lanes.
    int max_speed = 0;
    int max_width = 0;
    int bandwidth = 0;   ///< MB/s when hwloc looked, which is all that its XML records.
    int busy_width = 0;  ///< The lanes under load, where the driver has switched some off to save power.

    bool operator==(const PcieLink& other) const;
};

/// The way from a CPU down to a PCI function: the host bridge as its root bus, "0000:44", then the address of each
/// bridge. Empty if unknown.
using Bridges = std::vector<std::string>;

/// What cards and their parts have in common.
struct Identity {
    std::string uuid;                  ///< As its runtime spells it; empty if unknown or not unique.
    std::vector<std::string> aliases;  ///< hwloc's names.
    Access access = Access::open;
    int runtime_order = -1;        ///< AMD only: its place in ROCm's order, which is not the bus order.
    std::string shared_uuid = {};  ///< In place of `uuid`, where other devices have the same.

    bool operator==(const Identity& other) const;
};

struct Part : Identity {
    PartKind kind = PartKind::tile;
    int gpu_instance = -1;  ///< MIG only: the GPU instance that this compute instance lies in.
    int compute_instance = -1;

    bool operator==(const Part& other) const;
};

/// One PCI function.
struct Card : Identity {
    Vendor vendor = Vendor::intel;
    std::string pci;  ///< "0000:18:00.0"; empty where a sandbox hides the bus.
    int device_id = 0;
    std::string model;
    std::uint64_t memory_bytes = 0;  ///< 0 if unknown.
    bool integrated = false;
    CpuSet cpus;              ///< Local CPUs. Cards may share them.
    std::vector<Part> parts;  ///< Empty when the card is one device.
    Bridges bridges = {};
    PcieLink pcie = {};
    bool has_local_cpus = true;  ///< False below a NUMA node without CPUs; `cpus` are then only the nearest.
    Obstacle obstacle = Obstacle::cgroup;
    /// Its largest PCI window, which grows with its memory. Read only where a node's cards differ; else 0.
    std::uint64_t aperture_bytes = 0;
    int driver_release = 0;  ///< Such as 570; recorded only where it changes what a program sees.

    /// Intel Data Center GPU Max: FLAT by default, and divisible into compute slices.
    [[nodiscard]] bool is_max_series() const;
    bool operator==(const Card& other) const;
};

/// One port of a network card.
struct Nic {
    std::string name;    ///< The network interface: "hsn0".
    std::string device;  ///< What communication libraries call it: "cxi0", "mlx5_0". Empty for plain Ethernet.
    int port = 1;
    Fabric fabric = Fabric::ethernet;
    std::string pci;
    CpuSet cpus;
    bool up = true;
    Bridges bridges = {};
    PcieLink pcie = {};
    int rate = 0;  ///< Mb/s; 0 if unknown.
    Access access = Access::open;
    std::string device_file = {};  ///< What a library opens: "/dev/infiniband/uverbs0". Empty if none or unknown.
    bool management = false;       ///< It leads to an NVSwitch, not to other nodes.
    /// InfiniBand only: its GID prefix and, where the kernel tells, its subnet manager's LID. Empty if unknown.
    std::string subnet = {};
    std::string ip_network = {};  ///< Its interface's, as "10.1.0.0/16". Empty if unknown.

    bool operator==(const Nic& other) const;
};

/// Xe Link, NVLink or XGMI.
struct Link {
    DeviceId from;
    DeviceId to;
    std::uint64_t bandwidth = 0;  ///< MB/s.

    bool operator==(const Link& other) const;
};

/// How a site runs jobs, which its hardware does not show. docs/site.md has the keys.
struct SiteFact {
    std::string key;
    std::string value;
    std::string source = {};  ///< Where it is published, or the line of the site's file.

    bool operator==(const SiteFact& other) const;
};
/// Of two with one key, the later counts.
using SiteFacts = std::vector<SiteFact>;

/// `Node::distance` within one NUMA node, as firmware tables count.
inline constexpr int same_numa_distance = 10;
/// The greatest `Node::distance` within one socket.
inline constexpr int furthest_in_socket = 255;

struct Node {
    std::string name;
    bool is_model = false;         ///< Written from published facts, not read from a machine.
    bool is_this_machine = false;  ///< Its CPUs are the ones that this process runs on.
    std::vector<Core> cores;       ///< Neighbours in the machine are neighbours here.
    CpuSet allowed_cpus;
    std::vector<Memory> memories;
    Bitmap allowed_memory;
    std::vector<Card> cards;  ///< By ascending PCI address.
    std::vector<Nic> nics;
    std::vector<Link> links;
    CpuSet offline_cpus = {};      ///< Present, and in no core. Only `inspect_node` reads them from a machine.
    bool from_other_host = false;  ///< Loaded from a file that does not carry this host's name: its UUIDs are not ours.
    /// The interfaces that TCP can use. Read from a machine with InfiniBand or RoCE; empty if unknown.
    std::vector<std::string> tcp_interfaces = {};
    bool has_wsl_gpus = false;  ///< Under WSL, whose GPUs are on no PCI bus and show only to their drivers.
    CpuSet offline_siblings =
        {};                   ///< In place of `offline_cpus`, where those are only further threads of working cores.
    std::string caveat = {};  ///< What its source could not tell, as a note for whoever uses it.
    /// The whole CPUs' worth of time that the job's cgroup allows. It is the job's, so no snapshot holds it.
    std::optional<int> cpu_quota = {};
    /// What `allowed_cpus` were before `keep_to` narrowed them; empty if it has not. No snapshot holds it.
    CpuSet site_cpus = {};
    SiteFacts site = {};
    bool lacks_cpus = false;  ///< Its source may have listed only the first few of its CPUs.

    /// Narrows the allowed CPUs to those of one job.
    void keep_to(const CpuSet& job_cpus);

    [[nodiscard]] CpuSet cpus() const;
    [[nodiscard]] bool has(DeviceId device) const;
    [[nodiscard]] const Card& card(DeviceId device) const;
    [[nodiscard]] const Identity& identity(DeviceId device) const;
    [[nodiscard]] Access access(DeviceId device) const;
    /// The smallest devices that a mask can name: parts, and cards that have none.
    [[nodiscard]] std::vector<DeviceId> leaves() const;
    [[nodiscard]] std::vector<DeviceId> leaves(DeviceId device) const;
    /// Every hardware thread of the cores that `cpus` touches.
    [[nodiscard]] CpuSet whole_cores(const CpuSet& cpus) const;
    [[nodiscard]] Bitmap sockets(const CpuSet& cpus) const;
    /// The leaves of the GPUs that a job would use: the open ones, without integrated ones.
    [[nodiscard]] std::vector<DeviceId> working_leaves() const;
    /// Drops integrated GPUs, unless there is no other.
    [[nodiscard]] std::vector<DeviceId> without_integrated(std::vector<DeviceId> devices) const;
    /// 0 when the sets overlap; grows from one NUMA node to one socket to another socket.
    [[nodiscard]] int distance(const CpuSet& from, const CpuSet& to) const;
    bool operator==(const Node& other) const;
};

/// Throws unless the node is consistent and within the limits.
void validate(const Node& node);

/// The usual spelling of a PCI address, also from "18:00.0" or "00000000:18:00.0".
std::optional<std::string> normal_pci_address(std::string_view text);

}  // namespace tilebind
#pragma GCC visibility pop
