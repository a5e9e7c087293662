#include "probe/health.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "probe/sysfs_nics.hpp"

namespace tilebind {
namespace {

PcieLink link_in(const std::string& folder) {
    // "16.0 GT/s PCIe", or "Unknown".
    const auto speed = [&](const char* file) { return thousandths(read_value(folder + file)); };
    const auto width = [&](const char* file) {
        constexpr int widest = 32;  // A function without a link of its own says 0, 63 or 255.
        const int lanes = whole_number(read_value(folder + file)).value_or(0);
        return lanes <= widest ? lanes : 0;
    };
    return {.speed = speed("/current_link_speed"),
            .width = width("/current_link_width"),
            .max_speed = speed("/max_link_speed"),
            .max_width = width("/max_link_width")};
}

/// A card may be made for more than its slot is.
PcieLink link_between(const KernelFiles& files, const std::string& upper, const std::string& lower) {
    auto link = link_in(files.pci(lower));
    const auto slot = link_in(files.pci(upper));
    for (const auto most : {&PcieLink::max_speed, &PcieLink::max_width})
        if (slot.*most > 0) link.*most = std::min(link.*most, slot.*most);
    return link;
}

/// The link that falls furthest short of its limit on the way from the CPU; the device's own if none does. Intel's and
/// AMD's GPUs sit behind a switch on the card, so theirs says nothing of the slot.
PcieLink weakest_link(const KernelFiles& files, Bridges path, const std::string& device, bool keeps_speed) {
    if (!path.empty()) path.erase(path.begin());  // The host bridge.
    path.push_back(device);
    if (path.size() < 2) return link_in(files.pci(device));
    const auto strength = [&](const PcieLink& link) {
        const auto part = [](int now, int most) { return now > 0 && now < most ? 1.0 * now / most : 1.0; };
        return part(link.width, link.max_width) * (keeps_speed ? part(link.speed, link.max_speed) : 1.0);
    };
    // A switch is two bridges, with no link between them.
    std::vector<PcieLink> links;
    for (auto end = path.size(); end >= 2; end -= 2) links.push_back(link_between(files, path[end - 2], path[end - 1]));
    return std::ranges::min(links, {}, strength);
}

/// AMD's driver lists its power levels, as "0: 2.5GT/s, x1 310Mhz *". Returns the widest, if `width` is a lesser one.
int busy_width(const std::string& card_folder, int width) {
    std::vector<int> widths;
    const auto levels = read_value(card_folder + "/pp_dpm_pcie");
    for (const auto level : split(levels, '\n'))
        if (const auto at = level.find(", x"); at != std::string_view::npos)
            widths.push_back(static_cast<int>(leading_number(level.substr(at + 3), 10).value_or(0)));
    sort_unique(widths);
    return holds(widths, width) && width < widths.back() ? widths.back() : 0;
}

void keep_bandwidth(PcieLink& link, PcieLink read) {
    read.bandwidth = link.bandwidth;
    link = read;
}

CpuSet offline_cpus(const std::string& folder) {
    // The kernel's own list of offline CPUs also holds empty sockets.
    const auto online = CpuSet::parse(read_value(folder + "/online"));
    auto offline = CpuSet::parse(read_value(folder + "/present")) - online;
    // Turning SMT off leaves the same number of threads offline in each core.
    const bool smt_is_off =
        read_value(folder + "/smt/control").ends_with("off") && !online.empty() && offline.size() % online.size() == 0;
    return smt_is_off ? CpuSet{} : offline;
}

/// An offline CPU does not tell its core, so this counts whether as many threads are missing from the working cores.
bool are_siblings(const Node& node, int offline, std::string_view smt_control) {
    int cores = 0;
    int threads = 0;
    int most = 0;
    for (const auto& core : node.cores) {
        if (core.kind != CoreKind::performance) continue;
        ++cores;
        threads += core.cpus.size();
        most = std::max(most, core.cpus.size());
    }
    if (most > 1) return offline == cores * most - threads;
    // POWER gives a number of threads in place of "on".
    return cores > 0 && offline % cores == 0 && (smt_control == "on" || whole_number(smt_control));
}

}  // namespace

void read_health(Node& node, const std::string& root) {
    const KernelFiles files(root);
    const auto cpus = files.path("/sys/devices/system/cpu");
    const auto offline = offline_cpus(cpus);
    const bool siblings = are_siblings(node, offline.size(), read_value(cpus + "/smt/control"));
    (siblings ? node.offline_siblings : node.offline_cpus) = offline;
    for (auto& card : node.cards) {
        if (card.pci.empty()) continue;
        keep_bandwidth(card.pcie, weakest_link(files, card.bridges, card.pci, card.is_max_series()));
        card.pcie.busy_width = busy_width(files.pci(card.pci), card.pcie.width);
    }
    for (auto& nic : node.nics) {
        keep_bandwidth(nic.pcie, weakest_link(files, nic.bridges, nic.pci, true));
        read_interface_rate(nic, files);
    }
}

}  // namespace tilebind
