#include <map>

#include "base/files.hpp"
#include "probe/cards.hpp"
#include "probe/topology.hpp"
#include "probe/vendors.hpp"

namespace tilebind {
namespace {

/// One compute agent of AMD's kernel driver: a card or one of its partitions.
struct KfdAgent {
    int number = 0;
    std::string folder;
    std::string properties;

    [[nodiscard]] std::uint64_t get(const std::string& key) const { return wide_number(field(properties, key + " ")); }
    [[nodiscard]] bool is_on(const Card& card) const {
        const auto location = get("location_id");
        return card.pci.starts_with(
            fmt::format("{:04x}:{:02x}:{:02x}.", get("domain"), (location >> 8) & 255, (location >> 3) & 31));
    }
    [[nodiscard]] int function() const { return static_cast<int>(get("location_id") & 7); }
    /// Kernels put its number either in the top four bits or in the place of the PCI function.
    [[nodiscard]] int partition() const {
        const auto top = static_cast<int>((get("location_id") >> 28) & 15);
        return top > 0 ? top : function();
    }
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
    const bool has_siblings = std::ranges::any_of(node.cards, is_sibling);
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

std::vector<KfdAgent> read_kfd_agents(const KernelFiles& files) {
    const auto topology = files.path("/sys/class/kfd/kfd/topology/nodes");
    std::vector<KfdAgent> agents;
    for (const int number : numbered_entries(topology, "")) {
        const auto folder = fmt::format("{}/{}", topology, number);
        KfdAgent agent{number, folder, read_value(folder + "/properties")};
        if (agent.get("simd_count") > 0) agents.push_back(std::move(agent));
    }
    return agents;
}

/// Returns the part that the agent is; -1 for the whole card.
int read_agent(Card& card, const KfdAgent& agent, bool divided, const KernelFiles& files) {
    const int part = divided ? std::max(agent.partition(), count_of(card.parts)) : -1;
    Part unseen;
    unseen.kind = PartKind::partition;
    unseen.access = Access::denied;
    card.parts.resize(part + 1, unseen);
    Identity& device = divided ? static_cast<Identity&>(card.parts[part]) : card;
    device.uuid = fmt::format("GPU-{:016x}", agent.get("unique_id"));
    device.runtime_order = agent.number;
    const auto obstacle = files.obstacle_at("/dev/dri/renderD", static_cast<int>(agent.get("drm_render_minor")));
    device.access = obstacle ? Access::denied : Access::open;
    if (obstacle == Obstacle::permissions) card.obstacle = *obstacle;
    card.integrated = is_amd_apu(agent.get("gfx_target_version"));
    return part;
}

void read_amd_cards(Node& node, const KernelFiles& files) {
    if (!has_card_of(node, Vendor::amd)) return;
    const auto agents = read_kfd_agents(files);
    const auto at_kfd = files.obstacle_at("/dev/kfd");
    std::map<int, DeviceId> devices;
    for (int index = 0; index < count_of(node.cards); ++index) {
        auto& card = node.cards[index];
        if (card.vendor != Vendor::amd || !exists(files.path("/sys/bus/pci/drivers/amdgpu/" + card.pci))) continue;
        const auto own = agents_of(card, node, agents);
        card.access = own.empty() ? Access::denied : Access::open;
        card.memory_bytes = wide_number(read_value(files.pci(card.pci) + "/mem_info_vram_total"));
        if (auto model = read_value(files.pci(card.pci) + "/product_name"); !model.empty()) card.model = model;
        const auto mode = read_value(files.pci(card.pci) + "/current_compute_partition");
        const bool divided = own.size() > 1 || (!own.empty() && !mode.empty() && mode != "SPX" && mode != "UNKNOWN");
        card.parts.clear();
        for (const auto* agent : own) devices[agent->number] = {index, read_agent(card, *agent, divided, files)};
        if (at_kfd) set_access(card, at_kfd);
    }
    read_xgmi_links(node, agents, devices);
}

bool is_amd_gpu(int device_id, int class_id) {
    constexpr int accelerator_class = 0x1200;  // Instinct MI300.
    constexpr std::array server_displays{0x515e, 0x4752};
    return (is_display_class(class_id) || class_id == accelerator_class) && !holds(server_displays, device_id);
}

void identify_amd_device(Identity& device, hwloc_obj_t os_device) {
    if (const auto uuid = info_of(os_device, "AMDUUID"); !uuid.empty()) device.uuid = fmt::format("GPU-{:0>16}", uuid);
    // ROCm's OpenCL platform counts in the runtime's order, and rocm-smi does not.
    const std::string_view name = os_device->name;
    if (name.starts_with("opencl")) device.runtime_order = whole_number(name.substr(name.rfind('d') + 1)).value_or(-1);
}

}  // namespace

const VendorProbe amd_probe{
    .is_gpu = is_amd_gpu,
    .describe = [](Card& /*card*/) {},
    .identify = identify_amd_device,
    .link_matrix = "XGMIBandwidth",
    .link_scale = 1,
    .card_folders = {"/sys/bus/pci/drivers/amdgpu"},
    .read_kernel = read_amd_cards,
};

}  // namespace tilebind
