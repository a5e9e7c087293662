#include "probe/sysfs.hpp"

#include <unistd.h>

#include <cstdlib>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/cards.hpp"

namespace tilebind {
namespace {

class KernelFiles {
  public:
    explicit KernelFiles(std::string root) : root_(std::move(root)) {}

    [[nodiscard]] std::string path(std::string_view absolute) const { return root_ + std::string(absolute); }
    [[nodiscard]] std::string pci(const std::string& address) const { return path("/sys/bus/pci/devices/" + address); }

    /// access() asks the device cgroup too, and unlike open() it does not wake the card.
    [[nodiscard]] Access access_to(std::string_view prefix, int minor) const {
        const auto file = path(fmt::format("{}{}", prefix, minor));
        return access(file.c_str(), R_OK | W_OK) == 0 ? Access::open : Access::denied;
    }

  private:
    std::string root_;
};

std::uint64_t wide_number(std::string_view text) { return std::strtoull(std::string(text).c_str(), nullptr, 0); }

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

/// gVisor passes NVIDIA's device files through and nothing else.
void add_sandboxed_nvidia_cards(Node& node, const KernelFiles& files) {
    const auto is_nvidia = [](const Card& card) { return card.vendor == Vendor::nvidia; };
    if (std::any_of(node.cards.begin(), node.cards.end(), is_nvidia) || !exists(files.path("/dev/nvidiactl"))) return;
    for (const int minor : numbered_entries(files.path("/dev"), "nvidia")) {
        node.cards.push_back(make_card(Vendor::nvidia, "", 0, node.cpus()));
        node.cards.back().access = files.access_to("/dev/nvidia", minor);
    }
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

void read_mig_instances(Card& card, int minor, const KernelFiles& files) {
    const auto folder = files.path(fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig", minor));
    const auto capability = [&](const std::string& instance) {
        const auto file_minor = whole_number(field(read_value(instance + "/access"), "DeviceFileMinor:"));
        if (!file_minor) return false;
        return access(files.path(fmt::format("/dev/nvidia-caps/nvidia-cap{}", *file_minor)).c_str(), R_OK) == 0;
    };
    for (const int gpu_instance : numbered_entries(folder, "gi")) {
        const auto outer = fmt::format("{}/gi{}", folder, gpu_instance);
        for (const int compute_instance : numbered_entries(outer, "ci")) {
            Part part;
            part.kind = PartKind::mig;
            if (!card.uuid.empty()) part.uuid = fmt::format("MIG-{}/{}/{}", card.uuid, gpu_instance, compute_instance);
            if (!capability(outer) || !capability(fmt::format("{}/ci{}", outer, compute_instance)))
                part.access = Access::denied;
            card.parts.push_back(std::move(part));
        }
    }
}

void read_nvidia_card(Card& card, const KernelFiles& files) {
    const auto information = read_value(files.path("/proc/driver/nvidia/gpus/" + card.pci + "/information"));
    const auto minor = whole_number(field(information, "Device Minor:"));
    // Container runtimes hide the folder of a card that they do not pass in.
    if (!minor && exists(files.path("/sys/bus/pci/drivers/nvidia/" + card.pci))) card.access = Access::denied;
    if (!minor || field(information, "GPU Excluded:") == "Yes") return;
    card.access = files.access_to("/dev/nvidia", *minor);
    card.model = field(information, "Model:");
    const auto uuid = field(information, "GPU UUID:");
    card.uuid = holds(uuid, '?') ? "" : uuid;
    read_mig_instances(card, *minor, files);
}

/// One compute agent of AMD's kernel driver: a card or one of its partitions.
struct KfdAgent {
    int number = 0;
    std::string folder;
    std::string properties;

    [[nodiscard]] std::uint64_t get(const std::string& key) const { return wide_number(field(properties, key + " ")); }
    /// A partition's number takes the place of the PCI function.
    [[nodiscard]] bool is_on(const Card& card) const {
        const auto location = get("location_id");
        return card.pci.starts_with(
            fmt::format("{:04x}:{:02x}:{:02x}.", get("domain"), location >> 8, (location >> 3) & 31));
    }
    [[nodiscard]] int function() const { return static_cast<int>(get("location_id") & 7); }
};

bool is_amd_apu(std::uint64_t gfx_version) {
    constexpr std::array<std::uint64_t, 9> versions{80001, 90002, 90009, 90012, 100303, 100305, 100306, 100307, 110003};
    return holds(versions, gfx_version) || gfx_version / 100 == 1105;
}

/// The agents of a card. The cgroup hides the properties of those that the job may not open.
std::vector<const KfdAgent*> agents_of(const Card& card, const Node& node, const std::vector<KfdAgent>& agents) {
    const auto is_sibling = [&](const Card& other) {
        return &other != &card && other.pci.substr(0, other.pci.size() - 1) == card.pci.substr(0, card.pci.size() - 1);
    };
    // Virtual functions are cards of their own, and then the function is what it says.
    const bool has_siblings = std::any_of(node.cards.begin(), node.cards.end(), is_sibling);
    std::vector<const KfdAgent*> own;
    for (const auto& agent : agents)
        if (agent.is_on(card) && (!has_siblings || card.pci.back() - '0' == agent.function())) own.push_back(&agent);
    return own;
}

void read_xgmi_links(Node& node, const std::vector<KfdAgent>& agents, const std::map<int, DeviceId>& devices) {
    constexpr std::uint64_t xgmi = 11;
    for (const auto& agent : agents) {
        if (!devices.contains(agent.number)) continue;
        const auto from = devices.at(agent.number);
        for (const int number : numbered_entries(agent.folder + "/io_links", "")) {
            const KfdAgent link{0, "", read_value(fmt::format("{}/io_links/{}/properties", agent.folder, number))};
            const auto to = devices.find(static_cast<int>(link.get("node_to")));
            if (link.get("type") == xgmi && to != devices.end() && from.card < to->second.card)
                node.links.push_back({from, to->second, std::max<std::uint64_t>(link.get("max_bandwidth"), 1)});
        }
    }
}

void read_amd_cards(Node& node, const KernelFiles& files) {
    const auto topology = files.path("/sys/class/kfd/kfd/topology/nodes");
    std::vector<KfdAgent> agents;
    for (const int number : numbered_entries(topology, "")) {
        const auto folder = fmt::format("{}/{}", topology, number);
        KfdAgent agent{number, folder, read_value(folder + "/properties")};
        if (agent.get("simd_count") > 0) agents.push_back(std::move(agent));
    }
    const bool kfd_open = access(files.path("/dev/kfd").c_str(), R_OK | W_OK) == 0;
    std::map<int, DeviceId> devices;
    for (int index = 0; index < count_of(node.cards); ++index) {
        auto& card = node.cards[index];
        if (card.vendor != Vendor::amd || !exists(files.path("/sys/bus/pci/drivers/amdgpu/" + card.pci))) continue;
        const auto own = agents_of(card, node, agents);
        card.access = own.empty() || !kfd_open ? Access::denied : Access::open;
        card.memory_bytes = wide_number(read_value(files.pci(card.pci) + "/mem_info_vram_total"));
        if (auto model = read_value(files.pci(card.pci) + "/product_name"); !model.empty()) card.model = model;
        const auto mode = read_value(files.pci(card.pci) + "/current_compute_partition");
        const bool divided = own.size() > 1 || (!own.empty() && !mode.empty() && mode != "SPX" && mode != "UNKNOWN");
        card.parts.clear();
        for (const auto* agent : own) {
            const int part = divided ? std::max(agent->function(), count_of(card.parts)) : -1;
            Part unseen;
            unseen.kind = PartKind::partition;
            unseen.access = Access::denied;
            card.parts.resize(part + 1, unseen);
            Identity& device = divided ? static_cast<Identity&>(card.parts[part]) : card;
            device.uuid = fmt::format("GPU-{:016x}", agent->get("unique_id"));
            device.runtime_order = agent->number;
            if (kfd_open)
                device.access = files.access_to("/dev/dri/renderD", static_cast<int>(agent->get("drm_render_minor")));
            card.integrated = is_amd_apu(agent->get("gfx_target_version"));
            devices[agent->number] = {index, part};
        }
    }
    read_xgmi_links(node, agents, devices);
}

void read_nic_state(Nic& nic, const KernelFiles& files) {
    if (nic.fabric == Fabric::infiniband || nic.fabric == Fabric::roce) {
        const auto folder = files.path("/sys/class/infiniband/" + nic.device + "/ports");
        const auto ports = numbered_entries(folder, "");
        const auto active = std::find_if(ports.begin(), ports.end(), [&](int port) {
            return read_value(fmt::format("{}/{}/state", folder, port)).starts_with("4:");
        });
        nic.up = active != ports.end();
        if (nic.up) nic.port = *active;
        return;
    }
    nic.up = read_value(files.path("/sys/class/net/" + nic.name + "/operstate")) != "down";
    if (nic.fabric != Fabric::slingshot) return;
    for (const int number : numbered_entries(files.pci(nic.pci) + "/cxi", "cxi"))
        nic.device = fmt::format("cxi{}", number);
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
    for (auto& nic : node.nics) read_nic_state(nic, files);
}

}  // namespace tilebind
