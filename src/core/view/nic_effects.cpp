#include "view/nic_effects.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/nics.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

enum class NicSyntax {
    names,       // Devices, ports or interfaces, with commas.
    prefixes,    // NCCL's: starts of names, or whole names behind "=".
    units,       // The numbers that end the devices' names.
    interfaces,  // The node does not record all of those.
};

struct NicVariable {
    const char* name;
    std::string_view library;
    NicSyntax syntax;
};

constexpr auto nic_variables = std::to_array<NicVariable>({
    {"UCX_NET_DEVICES", "UCX", NicSyntax::names},
    {"FI_CXI_DEVICE_NAME", "libfabric", NicSyntax::names},
    {"FI_VERBS_DEVICE_NAME", "libfabric", NicSyntax::prefixes},
    {"FI_EFA_IFACE", "libfabric", NicSyntax::names},
    {"FI_OPX_HFI_SELECT", "libfabric", NicSyntax::units},
    {"FI_VERBS_IFACE", "libfabric", NicSyntax::interfaces},
    {"FI_TCP_IFACE", "libfabric's TCP provider", NicSyntax::interfaces},
    {"MPIR_CVAR_CH4_OFI_PREF_NIC", "MPICH", NicSyntax::units},
    {"NCCL_IB_HCA", "NCCL", NicSyntax::prefixes},
    {"NCCL_SOCKET_IFNAME", "NCCL's sockets", NicSyntax::interfaces},
});

bool is_named(const Nic& nic, std::string_view entry, NicSyntax syntax) {
    if (syntax == NicSyntax::units) return !nic.device.empty() && unit_number(nic.device) == entry;
    if (syntax == NicSyntax::prefixes) return !nic.device.empty() && port_name(nic).starts_with(entry);
    return entry == nic.name || (!nic.device.empty() && (entry == nic.device || entry == port_name(nic)));
}

std::string nic_list(const Node& node, const std::vector<int>& ports) {
    return printable(joined(ports, ",", [&](int port) {
        return node.nics[port].device.empty() ? node.nics[port].name : node.nics[port].device;
    }));
}

void check_named_ports(const Node& node, const NicVariable& variable, std::string_view value,
                       const std::vector<int>& ports, const std::vector<DeviceId>& gpus,
                       std::vector<Finding>& findings) {
    const auto usable = usable_nics(node);
    if (usable.empty()) return;
    const auto add = [&](const char* kind, const std::string& message, const std::vector<int>& better) {
        findings.push_back(trap(kind, variable.name, value, message,
                                fmt::format("unset it, or choose among {}", nic_list(node, better))));
    };
    if (ports.empty()) return add("no_nic", "names no port of this node", usable);
    if (std::ranges::all_of(ports, [&](int port) { return !nic_fault(node.nics[port]).empty(); }))
        return add("no_nic", fmt::format("names only a port that {}", nic_fault(node.nics[ports[0]])), usable);
    const auto reaches = [&](int port) {
        return std::ranges::any_of(
            gpus, [&](DeviceId gpu) { return nic_distance(node, node.nics[port], gpu).shares != Nearness::machine; });
    };
    if (std::ranges::none_of(ports, reaches) && std::ranges::any_of(usable, reaches))
        add("far_nic", fmt::format("names only ports on another socket than {}", joined_names(gpus, ", ")),
            nearest_nics(node, usable, gpus[0]));
}

std::string list_effect(const Node& node, const NicVariable& variable, std::string_view value,
                        const std::vector<DeviceId>& gpus, std::vector<Finding>& findings) {
    if (value.empty() || is_among(value, {"all", "any", "default"}))
        return fmt::format("lets {} choose among all ports", variable.library);
    const bool excludes = value.starts_with('^');
    const auto list = without(value, "^= ");
    if (variable.syntax == NicSyntax::interfaces)
        return fmt::format("{} {} {} the interfaces {}", excludes ? "keeps" : "limits", variable.library,
                           excludes ? "off" : "to", printable(list));
    if (variable.syntax == NicSyntax::units && !all_digits(list))
        return fmt::format("gives {} a rule by which it chooses its port", variable.library);
    const auto entries = split_nonempty(list, ',');
    const auto syntax = holds(value, '=') ? NicSyntax::names : variable.syntax;
    const auto ports = indices_where(node.nics.size(), [&](int port) {
        return std::ranges::any_of(entries, [&](auto entry) { return is_named(node.nics[port], entry, syntax); }) !=
               excludes;
    });
    // UCX also takes any interface for TCP, and only an RDMA port has a colon.
    if (ports.empty() && variable.library == "UCX" && !holds(value, ':') && !value.starts_with("mlx"))
        return fmt::format("limits UCX to TCP over {}", printable(list));
    check_named_ports(node, variable, value, ports, gpus, findings);
    return fmt::format("limits {} to {}", variable.library,
                       ports.empty() ? "ports that the node does not record" : nic_list(node, ports));
}

void explain_cray_policy(const Environment& environment, Explanation& explanation) {
    constexpr const char* policy_name = "MPICH_OFI_NIC_POLICY";
    constexpr const char* mapping_name = "MPICH_OFI_NIC_MAPPING";
    const auto policy = environment.get(policy_name);
    const auto mapping = environment.get(mapping_name);
    const auto add = [&](const char* name, std::string effect) {
        if (const auto value = environment.get(name))
            explanation.variables.push_back({name, std::string(*value), std::move(effect)});
    };
    const auto* rule = policy == "GPU"    ? "the NIC nearest to the GPU that it uses"
                       : policy == "NUMA" ? "a NIC of its NUMA node, and stop a rank that spans several"
                       : policy == "USER" ? "the NIC that MPICH_OFI_NIC_MAPPING names"
                                          : "a NIC by its number, wherever the rank runs";
    add(policy_name, fmt::format("has Cray MPICH give each rank {}", rule));
    add(mapping_name, policy == "USER" ? "lists the local ranks of each NIC for Cray MPICH"
                                       : "has no effect unless MPICH_OFI_NIC_POLICY is USER");
    add("MPICH_OFI_NUM_NICS", "limits how many NICs of the node Cray MPICH uses");
    if (policy == "USER" && !mapping)
        explanation.findings.push_back(trap("no_nic", policy_name, *policy,
                                            "needs MPICH_OFI_NIC_MAPPING, which is not set",
                                            "set that too, or use the policy GPU"));
}

}  // namespace

void explain_nics(const Node& node, const Environment& environment, const std::vector<DeviceId>& gpus,
                  Explanation& explanation) {
    for (const auto& variable : nic_variables)
        if (const auto value = environment.get(variable.name))
            explanation.variables.push_back(
                {variable.name, std::string(*value), list_effect(node, variable, *value, gpus, explanation.findings)});
    explain_cray_policy(environment, explanation);
}

}  // namespace tilebind
