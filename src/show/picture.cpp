#include "show/picture.hpp"

#include <map>

#include "base/text.hpp"

namespace tilebind {
namespace {

template <class Uses>
Cell cell_of(std::string label, int group, const std::vector<Placement>& placements, Uses uses) {
    Cell cell{std::move(label), {}, -1, group};
    for (int place = 0; place < count_of(placements); ++place) {
        if (!uses(placements[place])) continue;
        if (cell.ranks.empty()) cell.colour = place;
        cell.ranks.push_back(placements[place].rank);
    }
    return cell;
}

bool uses_leaf(const Placement& rank, DeviceId leaf) {
    if (!rank.visible || !holds(*rank.visible, leaf)) return false;
    return rank.assigned.empty() || std::any_of(rank.assigned.begin(), rank.assigned.end(),
                                                [&](DeviceId device) { return device.without_slice().contains(leaf); });
}

}  // namespace

Picture picture_of(const Node& node, std::string title, const std::vector<Placement>& placements,
                   const std::vector<Finding>& findings) {
    Picture picture{std::move(title), {}, {}};
    CpuSet faulty_cpus;
    std::vector<DeviceId> faulty_devices;
    for (const auto& finding : findings) {
        picture.faults.push_back(fmt::format("{}: {}", finding.kind, finding.message));
        faulty_cpus |= finding.cpus;
        faulty_devices.insert(faulty_devices.end(), finding.devices.begin(), finding.devices.end());
    }

    std::map<int, SocketPicture> sockets;
    for (const auto& core : node.cores) {
        auto cell = cell_of(std::to_string(core.cpus.first()), core.cache, placements,
                            [&](const Placement& rank) { return rank.cpus.intersects(core.cpus); });
        cell.reserved = !core.cpus.intersects(node.allowed_cpus);
        cell.faulty = core.cpus.intersects(faulty_cpus);
        sockets[core.socket].cores.push_back(std::move(cell));
    }
    const auto socket_near = [&](const CpuSet& cpus) -> SocketPicture& {
        const auto near = sockets.find(node.sockets(cpus).first());
        return (near != sockets.end() ? near : sockets.begin())->second;
    };
    // Devices stand in the order of their cores, so that the colours line up.
    auto leaves = node.leaves();
    std::stable_sort(leaves.begin(), leaves.end(),
                     [&](DeviceId a, DeviceId b) { return node.card(a).cpus.first() < node.card(b).cpus.first(); });
    for (const auto leaf : leaves) {
        auto cell =
            cell_of(leaf.name(), leaf.card, placements, [&](const Placement& rank) { return uses_leaf(rank, leaf); });
        cell.reserved = node.access(leaf) != Access::open;
        cell.faulty = holds(faulty_devices, leaf);
        socket_near(node.card(leaf).cpus).devices.push_back(std::move(cell));
    }
    for (const auto& nic : node.nics) {
        auto& row = socket_near(nic.cpus).nics;
        row.push_back(cell_of(printable(nic.name), count_of(row), placements,
                              [&](const Placement& rank) { return holds(split(rank.nic, ','), nic.name); }));
    }
    for (auto& [number, socket] : sockets) picture.sockets.emplace_back(std::move(socket)).socket = number;
    return picture;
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
