// Faults of network ports. Many are left without a cable on purpose, and a false alarm drains a node.
#include "base/text.hpp"
#include "health/health_parts.hpp"
#include "node/nics.hpp"

namespace tilebind {
namespace {

std::string port_title(const Nic& nic) {
    return with_address(nic.name.empty() || nic.device.empty() || nic.name == nic.device
                            ? std::max(nic.name, nic.device)
                            : fmt::format("{} ({})", nic.name, nic.device),
                        nic.pci);
}

bool carries_jobs(Nic nic) {
    nic.up = true;
    nic.access = Access::open;
    return nic_fault(nic).empty();
}

bool on_one_card(const Nic& a, const Nic& b) {
    const auto slot = [](const Nic& nic) { return nic.pci.substr(0, nic.pci.rfind('.')); };
    return !a.pci.empty() && slot(a) == slot(b);
}

/// The fabric that jobs would use if every port were up.
std::optional<Fabric> main_fabric(Node node) {
    for (auto& nic : node.nics) {
        nic.up = true;
        nic.access = Access::open;
    }
    const auto usable = usable_nics(node);
    return usable.empty() ? std::nullopt : std::optional(node.nics[usable.front()].fabric);
}

/// By port: whether it is of the main fabric, and would be the nearest of those to a GPU. Others are often for storage,
/// and then slower or without a cable.
std::vector<bool> main_ports(const Node& node, std::optional<Fabric> fabric) {
    const auto ports = indices_where(
        node.nics.size(), [&](int port) { return node.nics[port].fabric == fabric && carries_jobs(node.nics[port]); });
    std::vector<bool> is_main(node.nics.size());
    for (const int port : fabric == Fabric::ethernet ? ports : nics_of_gpus(node, ports)) is_main[port] = true;
    return is_main;
}

/// With no reference to say so: one port of each card that has a main one, or one in all of plain Ethernet.
bool must_be_up(const Node& node, const Nic& nic) {
    return std::ranges::none_of(node.nics, [&](const Nic& other) {
        return other.up && carries_jobs(other) && (nic.fabric == Fabric::ethernet || on_one_card(nic, other));
    });
}

/// Cards of one fabric and purpose that are made for the same PCIe link count as one model.
int rate_of_fellows(const Node& node, int port, const std::vector<bool>& is_main) {
    const auto& nic = node.nics[port];
    int fastest = 0;
    for (int index = 0; index < count_of(node.nics); ++index)
        if (const auto& other = node.nics[index]; other.up && carries_jobs(other) && other.fabric == nic.fabric &&
                                                  nic.fabric != Fabric::ethernet && is_main[index] == is_main[port] &&
                                                  other.pcie.max_speed == nic.pcie.max_speed &&
                                                  other.pcie.max_width == nic.pcie.max_width)
            fastest = std::max(fastest, other.rate);
    return fastest;
}

void check_port(const Node& node, int port, const Nic* expected, const std::vector<bool>& is_main, Health& health) {
    const auto& nic = node.nics[port];
    if (!nic.up) {
        if (expected != nullptr ? expected->up : is_main[port] && must_be_up(node, nic))
            health.findings.push_back(
                {"nic_down", port_title(nic) + " is down", "check its cable and its port on the switch"});
        else if (expected == nullptr && nic.fabric != Fabric::ethernet)
            health.notes.push_back(port_title(nic) + " is down, as a spare port may be; --against settles that");
        return;
    }
    const bool prescribed = expected != nullptr && expected->up && expected->rate > 0;
    if (const int rate = prescribed ? expected->rate : rate_of_fellows(node, port, is_main);
        nic.rate > 0 && nic.rate < rate)
        health.findings.push_back(
            {"slow_nic",
             fmt::format("{} runs at {:g} Gb/s, and {} at {:g}", port_title(nic), nic.rate / 1000.0,
                         prescribed ? "the reference's" : "its fellows", rate / 1000.0),
             "reseat or replace its cable"});
}

}  // namespace

void check_nics(const Node& node, const Node* reference, Health& health) {
    const auto wanted = reference != nullptr ? reference->nics : std::vector<Nic>{};
    const auto same = [](std::string Nic::*name) {
        return
            [name](const Nic& a, const Nic& b) { return !(a.*name).empty() && a.*name == b.*name && a.port == b.port; };
    };
    const auto pairing = pair_up<Nic>(
        node.nics, wanted, {same(&Nic::pci), same(&Nic::name), same(&Nic::device), [](const Nic& a, const Nic& b) {
                                return a.up && b.up && a.fabric == b.fabric;
                            }});
    for (const int index : pairing.missing)
        if (wanted[index].up && carries_jobs(wanted[index]))
            health.findings.push_back({"missing_nic",
                                       fmt::format("the reference's {} is missing", port_title(wanted[index])),
                                       "load its driver, or power-cycle the node"});

    const auto fabric = main_fabric(node);
    const auto is_main = main_ports(node, fabric);
    std::vector<const Nic*> linked;
    for (int index = 0; index < count_of(node.nics); ++index) {
        const auto& nic = node.nics[index];
        const auto* expected = pairing.expected[index];
        if (!carries_jobs(nic)) continue;
        check_port(node, index, expected, is_main, health);
        const auto shares_link = [&](const Nic* other) { return on_one_card(nic, *other); };
        if (!nic.up || (expected == nullptr && nic.fabric != fabric) || std::ranges::any_of(linked, shares_link))
            continue;
        linked.push_back(&nic);
        check_link(port_title(nic), nic.pcie, expected != nullptr ? &expected->pcie : nullptr, true, health);
    }
}

}  // namespace tilebind
