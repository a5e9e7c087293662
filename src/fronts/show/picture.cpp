#include "show/picture.hpp"

#include <climits>
#include <map>
#include <set>

#include "base/text.hpp"
#include "node/locality.hpp"
#include "node/nics.hpp"
#include "node/switches.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Places among the placements, ascending, by what they use.
struct Users {
    Users(const Node& node, const std::vector<Placement>& placements) : of_core(node.cores.size()) {
        std::vector<int> core_of_cpu(limits::cpus, -1);
        for (int core = 0; core < count_of(node.cores); ++core)
            for (const int cpu : node.cores[core].cpus.members()) core_of_cpu[cpu] = core;
        for (int place = 0; place < count_of(placements); ++place) {
            const auto& rank = placements[place];
            const auto add_to = [&](std::vector<int>& places) {
                if (places.empty() || places.back() != place) places.push_back(place);
            };
            for (const int cpu : rank.cpus.members())
                if (cpu < limits::cpus && core_of_cpu[cpu] >= 0) add_to(of_core[core_of_cpu[cpu]]);
            std::set<DeviceId> assigned;
            for (const auto device : rank.assigned) assigned.insert(device.without_slice());
            for (const auto leaf : rank.visible.value_or(std::vector<DeviceId>{}))
                if (assigned.empty() || assigned.contains(leaf) || assigned.contains(leaf.whole_card()))
                    add_to(of_leaf[leaf]);
            for (const auto name : split(rank.nic, ',')) add_to(of_nic[name]);
            for (const int id : rank.bound_memory.members()) add_to(of_memory[id]);
        }
    }

    std::vector<std::vector<int>> of_core;
    std::map<DeviceId, std::vector<int>> of_leaf;
    std::map<std::string_view, std::vector<int>> of_nic;
    std::map<int, std::vector<int>> of_memory;
};

class Painter {
  public:
    Painter(const Node& node, const std::vector<Placement>& placements, const std::vector<Finding>& findings)
        : node_(node), placements_(placements), findings_(findings), users_(node, placements) {
        for (const auto& card : node.cards) {
            ++switch_loads_[switch_of(card.bridges)];
            if (!card.bridges.empty()) ++cards_on_bridge_[card.bridges.front()];
        }
        for (const auto& nic : node.nics) ++switch_loads_[switch_of(nic.bridges)];
    }

    std::vector<Section> sections() {
        add_cores();
        add_devices();
        add_nics();
        add_memory();
        std::vector<Section> all;
        int branches = 0;
        for (auto& [place, section] : sections_) {
            const auto [socket, numa] = place;
            section.heading = socket == several ? "several sockets" : fmt::format("socket {}", socket);
            if (socket != several && numa >= 0)
                section.heading += numa == several ? ", several NUMA nodes" : fmt::format(", NUMA node {}", numa);
            for (auto& row : section.rows)
                if (const auto space = row.heading.find(' '); space != std::string::npos)
                    row.heading = fmt::format("{} {}", row.heading.substr(0, space), ++branches);
            all.push_back(std::move(section));
        }
        return all;
    }

  private:
    static constexpr int several = INT_MAX;

    [[nodiscard]] Cell cell_of(std::string label, int group, const std::vector<int>& places) const {
        Cell cell{std::move(label), {}, places.empty() ? -1 : places.front(), group};
        for (const int place : places) cell.ranks.push_back(placements_[place].rank);
        return cell;
    }

    /// Finding the sockets takes a walk over all cores, and neighbours mostly have the same CPUs.
    Section& section_near(const CpuSet& cpus) {
        if (last_section_ != nullptr && cpus == last_cpus_) return *last_section_;
        const auto sockets = node_.sockets(cpus);
        last_cpus_ = cpus;
        last_section_ = sockets.size() == 1 ? &section_in(sockets.first(), cpus) : &sections_[{several, several}];
        return *last_section_;
    }

    Section& section_in(int socket, const CpuSet& cpus) {
        const auto* home = home_memory(node_, cpus);
        if (home == nullptr) return sections_[{socket, -1}];
        return sections_[{socket, home->cpus.contains(cpus) ? home->id : several}];
    }

    /// The part of the PCIe tree that sets a device apart; empty if none does.
    [[nodiscard]] std::string branch_of(const Bridges& bridges) const {
        if (bridges.empty()) return "";
        // A switch with one device on it is part of that card.
        if (const auto name = switch_of(bridges); !name.empty() && switch_loads_.at(name) > 1) return "switch " + name;
        // Virtual machines show each switch as a host bridge.
        const auto has_nic = [&](const Nic& nic) { return !nic.bridges.empty() && nic.bridges[0] == bridges[0]; };
        const bool pairs = cards_on_bridge_.size() > 1 && cards_on_bridge_.contains(bridges[0]) &&
                           std::ranges::any_of(node_.nics, has_nic);
        return pairs && !bridges[0].empty() ? "bridge " + bridges[0] : "";
    }

    void add(const CpuSet& near, std::string heading, const Bridges& bridges, Cell cell) {
        if (auto branch = branch_of(bridges); !branch.empty()) heading = std::move(branch);
        auto& rows = section_near(near).rows;
        auto row = std::ranges::find(rows, heading, &CellRow::heading);
        if (row == rows.end()) row = rows.insert(row, {std::move(heading), {}});
        row->cells.push_back(std::move(cell));
    }

    /// Whether one of the cell's ranks has a finding of this kind.
    [[nodiscard]] bool is_blamed(const Cell& cell, std::string_view kind) const {
        return std::ranges::any_of(findings_, [&](const Finding& finding) {
            return finding.kind == kind && std::ranges::find_first_of(cell.ranks, finding.ranks) != cell.ranks.end();
        });
    }

    void add_cores() {
        const auto faulty = union_of(findings_, &Finding::cpus);
        for (std::size_t index = 0; index < node_.cores.size(); ++index) {
            const auto& core = node_.cores[index];
            auto cell = cell_of(std::to_string(core.cpus.first()), core.cache, users_.of_core[index]);
            cell.reserved = !core.cpus.intersects(node_.allowed_cpus);
            cell.faulty = core.cpus.intersects(faulty);
            section_in(core.socket, core.cpus).cores.push_back(std::move(cell));
        }
    }

    void add_devices() {
        // Devices stand in the order of their cores, so that the colours line up.
        auto leaves = node_.leaves();
        std::ranges::stable_sort(leaves, {}, [&](DeviceId leaf) { return node_.card(leaf).cpus.first(); });
        for (const auto leaf : leaves) {
            auto cell = cell_of(leaf.name(), leaf.card, users_.of_leaf[leaf]);
            cell.reserved = node_.access(leaf) != Access::open;
            cell.faulty = std::ranges::any_of(findings_, [&](const Finding& one) { return holds(one.devices, leaf); });
            add(node_.card(leaf).cpus, "gpus", node_.card(leaf).bridges, std::move(cell));
        }
    }

    void add_nics() {
        int group = count_of(node_.cards);
        for (const auto& nic : node_.nics) {
            auto cell = cell_of(printable(nic.name), group++, users_.of_nic[nic.name]);
            cell.reserved = !nic_fault(nic).empty();
            cell.faulty = is_blamed(cell, "far_nic");
            add(nic.cpus, "nics", nic.bridges, std::move(cell));
        }
    }

    /// Only where there is a choice or a policy. A heading names the rest.
    void add_memory() {
        for (const auto& memory : node_.memories) {
            auto cell = cell_of(fmt::format("{}{}", memory.kind == MemoryKind::hbm ? "hbm" : "numa", memory.id),
                                memory.id, users_.of_memory[memory.id]);
            cell.faulty = is_blamed(cell, "far_memory");
            if (!cell.ranks.empty() || memory.kind == MemoryKind::hbm) add(memory.cpus, "memory", {}, std::move(cell));
        }
    }

    const Node& node_;
    const std::vector<Placement>& placements_;
    const std::vector<Finding>& findings_;
    Users users_;
    CpuSet last_cpus_;
    Section* last_section_ = nullptr;
    std::map<std::string, int> switch_loads_;
    std::map<std::string, int> cards_on_bridge_;
    std::map<std::pair<int, int>, Section> sections_;  // By socket and NUMA node.
};

}  // namespace

Picture picture_of(const Node& node, std::string title, const std::vector<Placement>& placements,
                   const std::vector<Finding>& findings) {
    Picture picture{std::move(title), Painter(node, placements, findings).sections(), {}};
    for (const auto& finding : findings) picture.faults.push_back(fmt::format("{}: {}", finding.kind, finding.message));
    return picture;
}

Picture picture_of(const Node& node, std::string title, const Environment& environment, const Plan& plan) {
    const auto granted = granted_leaves(view(node, environment));
    std::vector<Placement> placements;
    for (const auto& share : plan.ranks) {
        auto& placement = placements.emplace_back();
        placement.rank = share.rank;
        if (!share.keep_cpus) placement.cpus = share.cpus | share.ccl_cpus;
        if (share.binds_memory()) placement.bound_memory = share.memory;
        placement.nic = joined(share.nics, ",");
        const auto leaves = concatenated(share.devices, [&](DeviceId device) { return node.leaves(device); });
        placement.visible = filtered(leaves, [&](DeviceId leaf) { return std::ranges::binary_search(granted, leaf); });
    }
    return picture_of(node, std::move(title), placements, {});
}

std::string rank_list(const Cell& cell) {
    Bitmap ranks;
    for (const int rank : cell.ranks) ranks.insert(rank);
    return ranks.list();
}

unsigned rank_colour(int colour) {
    // Neighbours differ in hue and in lightness, and none is the red that marks a fault.
    constexpr std::array palette{0x8ecae6U, 0xffd166U, 0x95d5b2U, 0xcdb4dbU, 0xffb482U, 0x7fd8d8U,
                                 0xe9edc9U, 0xa5b4fcU, 0xf7c5e0U, 0xb5e061U, 0xd9c2a3U, 0xc7e9ffU};
    return palette.at(colour % palette.size());
}

}  // namespace tilebind
