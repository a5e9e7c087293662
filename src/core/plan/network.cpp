#include "plan/network.hpp"

#include "base/text.hpp"
#include "node/nics.hpp"
#include "plan/network_variables.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

std::string names_of_ports(const Node& node, const Ports& ports) {
    return joined(ports, ",", [&](int port) { return node.nics[port].name; });
}

/// By interface, device, device and port, or PCI address.
Ports ports_named(const Node& node, std::string_view text) {
    const auto name = lower(text);
    const auto pci = normal_pci_address(text);
    auto named = indices_where(node.nics.size(), [&](int port) {
        const auto& nic = node.nics[port];
        return name == lower(nic.name) || name == lower(nic.device) || name == lower(port_name(nic)) || pci == nic.pci;
    });
    if (named.empty())
        refuse("--nic {} names no network card of this node, which has {}; list names, or use nearest, all or none",
               shown(text),
               node.nics.empty() ? "none" : printable(names_of_ports(node, indices_below(node.nics.size()))));
    return named;
}

std::string fault_in_words(const Nic& nic) { return fmt::format("{} {}", printable(nic.name), nic_fault(nic)); }

Ports listed_ports(const Node& node, std::string_view text, std::vector<std::string>& notes) {
    const auto typed = shown(text);
    const auto list = substituted(text, " ", ',');
    Ports ports;
    std::vector<std::string> faults;
    for (const auto name : split_nonempty(list, ','))
        for (const int port : ports_named(node, name)) {
            if (nic_fault(node.nics[port]).empty())
                ports.push_back(port);
            else
                faults.push_back(fault_in_words(node.nics[port]));
        }
    sort_unique(ports);
    if (ports.empty())
        refuse("--nic {} leaves no network card{}{}; name another, or use nearest", typed, faults.empty() ? "" : ": ",
               fmt::join(faults, ", "));
    for (const int port : ports)
        if (const auto fabric = node.nics[port].fabric; fabric != node.nics[ports[0]].fabric)
            refuse("--nic {} mixes {} and {}, whose ranks could not reach each other; list cards of one fabric", typed,
                   name_of(node.nics[ports[0]].fabric), name_of(fabric));
    if (!faults.empty()) notes.push_back(fmt::format("{}, so --nic keeps to the others", fmt::join(faults, ", ")));
    return ports;
}

/// Of the ports that the plan would have used.
void note_faulty_ports(const Node& node, const Ports& usable, std::vector<std::string>& notes) {
    std::vector<std::string> faults;
    for (const auto& nic : node.nics)
        if (nic.fabric != Fabric::ethernet && !nic.management && !nic_fault(nic).empty() &&
            (usable.empty() || !is_better(node.nics[usable[0]].fabric, nic.fabric)))
            faults.push_back(fault_in_words(nic));
    if (faults.empty()) return;
    notes.push_back(fmt::format(
        "{}, so {}; if that is meant, name the cards to use with --nic", fmt::join(faults, ", "),
        usable.empty() ? "no rank gets a network card" : "the ranks get " + printable(names_of_ports(node, usable))));
}

void note_numa_policy(const Node& node, const Environment& environment, const std::vector<Share>& shares,
                      std::vector<std::string>& notes) {
    if (!has_numa_nic_policy(environment)) return;
    for (const auto& share : shares)
        if (!share.keep_cpus && defeats_numa_policy(node, share.cpus))
            return notes.push_back(numa_policy_note(share.rank, share.cpus));
}

}  // namespace

void give_nics(const Node& node, const Environment& environment, const Request& request, bool whole_node,
               std::vector<Share>& shares, std::vector<std::string>& notes) {
    note_numa_policy(node, environment, shares, notes);
    if (!request.nic || shares.empty()) return;
    const auto choice = request.nics.value_or("nearest");
    const bool listed = choice != "nearest" && choice != "all";
    const auto usable = listed ? listed_ports(node, choice, notes) : usable_nics(node);
    if (!listed) note_faulty_ports(node, usable, notes);
    if (usable.empty()) return;

    auto ports =
        choice == "all" ? std::vector(shares.size(), usable) : nearest_ports(node, usable, shares, whole_node, listed);
    // Libraries that take one NIC take the first, so that is the one of an ordinary plan.
    const auto leading = choice == "all" ? nearest_ports(node, usable, shares, false, false) : std::vector<Ports>{};
    for (std::size_t i = 0; i < shares.size(); ++i) {
        auto& share = shares[i];
        auto& own = ports[i];
        if (!leading.empty())
            std::stable_partition(own.begin(), own.end(), [&](int port) { return holds(leading[i], port); });
        if (share.devices.size() > 1)
            std::stable_partition(own.begin(), own.end(),
                                  [&](int port) { return node.nics[port].cpus.intersects(share.cpus); });
        share.nics = transformed(own, [&](int port) { return node.nics[port].name; });
        share.nic = share.nics.front();
        share.env.emplace_back(variable::assigned_nic, share.nic);
        share.env.emplace_back(variable::assigned_nics, names_of_ports(node, own));
    }
    write_network_variables({node, environment, request, usable, ports, listed}, shares, notes);
}

}  // namespace tilebind
