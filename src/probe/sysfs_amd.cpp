#include <map>

#include "base/files.hpp"
#include "probe/sysfs_vendors.hpp"

namespace tilebind {
namespace {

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

}  // namespace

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

}  // namespace tilebind
