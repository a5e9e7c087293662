// What each fabric's libraries read. A variable is written unasked only where it cannot stop a program.
#include "plan/network_variables.hpp"

#include <functional>
#include <map>
#include <set>

#include "base/text.hpp"
#include "node/nics.hpp"

namespace tilebind {
namespace {

std::string each_port(const Node& node, const Ports& ports, auto text_of) {
    return joined(ports, ",", [&](int port) { return std::invoke(text_of, node.nics[port]); });
}

/// The interfaces with an address that other nodes can reach. Where the node does not tell, those of its sound ports.
std::vector<std::string> addressed_interfaces(const Node& node) {
    auto all = node.tcp_interfaces;
    for (const auto& nic : node.nics)
        if (node.tcp_interfaces.empty() && nic_fault(nic).empty() && nic.name != nic.device && !holds(nic.name, ':'))
            all.push_back(nic.name);
    std::erase_if(all, [](const std::string& name) { return name == no_interface || is_container_bridge(name); });
    return all;
}

class FabricWriter {
  public:
    FabricWriter(const NetworkPlan& network, std::vector<Share>& shares, std::vector<std::string>& notes)
        : network_(network), node_(network.node), shares_(shares), notes_(notes) {}

    void ethernet() {
        if (!network_.listed) return;
        if (is_free({"UCX_NET_DEVICES"}))
            write("UCX_NET_DEVICES", [&](const Ports& own) { return each_port(node_, own, &Nic::name); });
        if (is_free({"FI_TCP_IFACE"})) write("FI_TCP_IFACE", [&](const Ports& own) { return node_.nics[own[0]].name; });
    }

    void verbs() {
        // A rank that is confined to one subnet cannot reach one that is confined to another.
        const bool is_infiniband = node_.nics[network_.usable.front()].fabric == Fabric::infiniband;
        if ((is_infiniband && would_split(&Nic::subnet)) || would_split(&Nic::ip_network) || would_leave_ports_idle())
            return;
        interfaces_ = addressed_interfaces(node_);
        // UCX has a device for each pair of a CUDA GPU and a port. A list would drop those, and older releases of UCX
        // warn of a list that names them.
        const bool may_drop_transport = !asked() && holds(node_.cards, Vendor::nvidia, &Card::vendor);
        if (is_free({"UCX_NET_DEVICES"}) && !may_drop_transport)
            write("UCX_NET_DEVICES", [&](const Ports& own) { return ucx_devices(own); });
        // Cray MPICH's policy, its default one too, chooses among the ports that libfabric shows it.
        if (under_cray_mpich() || !is_free({"FI_VERBS_DEVICE_NAME", "FI_VERBS_IFACE", "MPICH_OFI_NIC_POLICY",
                                            "MPICH_OFI_NIC_MAPPING", "MPICH_OFI_NUM_NICS"}))
            return;
        write("FI_VERBS_DEVICE_NAME", [&](const Ports& own) { return verbs_device(own); });
        note_verbs_prefix();
    }

    void slingshot() {
        if (!is_free({"MPICH_OFI_NIC_POLICY", "MPICH_OFI_NIC_MAPPING", "MPICH_OFI_NUM_NICS", "FI_CXI_DEVICE_NAME"}))
            return;
        // Cray MPICH's table counts the NICs that libfabric shows, so the two do not go together.
        if (asked() && !under_cray_mpich()) return write_devices("FI_CXI_DEVICE_NAME");
        const auto needs_no_filter = [&](const Ports& own) { return has_all(own); };
        if (std::ranges::all_of(network_.ports, needs_no_filter) || would_crowd_ranks()) return;
        if (!cray_numbers_are_known()) {
            notes_.emplace_back(
                "the numbers that MPICH and Cray MPICH give the NICs are not known while one is missing, so they are "
                "left to their own choice");
            return;
        }
        const auto mapping = cray_mapping();
        for (auto& share : shares_) {
            set_default(share, "MPICH_OFI_NIC_POLICY", "USER");
            set_default(share, "MPICH_OFI_NIC_MAPPING", mapping);
        }
        // MPICH itself, as on Aurora, numbers the NICs alike. A user who has it use several keeps its own choice.
        if (!under_cray_mpich() && is_free({"MPIR_CVAR_CH4_OFI_PREF_NIC", "MPIR_CVAR_CH4_OFI_MAX_NICS"}))
            write("MPIR_CVAR_CH4_OFI_PREF_NIC", [&](const Ports& own) { return first_unit(own); });
    }

    void efa() {
        if (asked() && is_free({"FI_EFA_IFACE"})) write_devices("FI_EFA_IFACE");
    }

    void omnipath() {
        if (is_free({"FI_OPX_HFI_SELECT"}) && !would_crowd_ranks())
            write("FI_OPX_HFI_SELECT", [&](const Ports& own) { return first_unit(own); });
    }

  private:
    /// NCCL numbers NICs across a node's ranks, and mistakes them for one where each rank is shown another. So the
    /// variables that its libfabric plugin obeys need `--nic`.
    [[nodiscard]] bool asked() const { return network_.request.nics.has_value(); }

    [[nodiscard]] bool under_cray_mpich() const {
        return network_.environment.has("CRAY_MPICH_VERSION") || network_.environment.has("CRAY_MPICH_DIR");
    }

    /// Whether ranks may get ports that differ in this, unasked. Those of the job's other nodes count too.
    [[nodiscard]] bool would_split(std::string Nic::*subnet) const {
        const auto differ = [&](const Ports& ports) {
            std::set<std::string_view> known;
            for (const int port : ports) known.insert(node_.nics[port].*subnet);
            known.erase("");
            return known.size() > 1;
        };
        return !asked() && differ(network_.usable) && differ(nics_of_gpus(node_, network_.usable));
    }

    /// Whether a filter would keep the job, unasked, from a port that serves the node's GPUs.
    [[nodiscard]] bool would_leave_ports_idle() const {
        const auto used = concatenated(network_.ports, std::identity{});
        const auto is_used = [&](int port) { return holds(used, port); };
        return !asked() && !std::ranges::all_of(nics_of_gpus(node_, network_.usable), is_used);
    }

    /// The same for a library that takes one port a rank: whether ranks would share one while such a port is idle.
    [[nodiscard]] bool would_crowd_ranks() const {
        auto used = transformed(network_.ports, [](const Ports& own) { return own[0]; });
        sort_unique(used);
        return used.size() < shares_.size() && would_leave_ports_idle();
    }

    /// A choice that the user made stands.
    bool is_free(std::initializer_list<const char*> names) {
        const auto* const set = first_where(names, [&](const char* name) { return network_.environment.has(name); });
        if (set != nullptr && asked())
            notes_.push_back(fmt::format("{} is set, and goes before --nic; unset it to let --nic choose", *set));
        return set == nullptr;
    }

    /// Then no filter is needed. A lone usable port is still named where it has unusable fellows.
    [[nodiscard]] bool has_all(const Ports& own) const {
        const auto is_direct = [](const Nic& nic) { return nic.fabric != Fabric::ethernet; };
        return !network_.listed && own.size() == network_.usable.size() &&
               (own.size() > 1 || std::ranges::count_if(node_.nics, is_direct) == 1);
    }

    static void set_default(Share& share, const char* name, const std::string& value) {
        share.env.emplace_back(name, value);
        share.defaults.emplace_back(name);
    }

    /// An empty value is not written.
    void write(const char* name, auto value_of) {
        std::string value;
        for (std::size_t i = 0; i < shares_.size(); ++i) {
            const auto& own = network_.ports[i];
            if (i == 0 || own != network_.ports[i - 1]) value = has_all(own) ? "" : value_of(own);
            if (!value.empty()) set_default(shares_[i], name, value);
        }
    }

    [[nodiscard]] std::string first_unit(const Ports& own) const {
        return std::string(unit_number(node_.nics[own[0]].device));
    }

    void write_devices(const char* name) {
        write(name, [&](const Ports& own) { return each_port(node_, own, &Nic::device); });
    }

    /// The ports' own interfaces, else the Ethernet ones, else any.
    [[nodiscard]] std::vector<std::string> tcp_interfaces(const Ports& own) const {
        const auto& all = interfaces_;
        std::vector<std::string> chosen;
        for (const int port : own)
            if (holds(all, node_.nics[port].name)) chosen.push_back(node_.nics[port].name);
        if (!chosen.empty()) return chosen;
        chosen = filtered(all, [&](const std::string& name) {
            return std::ranges::none_of(
                node_.nics, [&](const Nic& nic) { return nic.name == name && nic.fabric != Fabric::ethernet; });
        });
        return chosen.empty() ? all : chosen;
    }

    /// The list filters TCP too, which is all that is left when a port fails.
    [[nodiscard]] std::string ucx_devices(const Ports& own) const {
        const auto interfaces = tcp_interfaces(own);
        if (interfaces.empty()) return asked() ? each_port(node_, own, port_name) : "";
        return fmt::format("{},{}", each_port(node_, own, port_name), fmt::join(interfaces, ","));
    }

    /// One name, since it takes no list before libfabric 2.6. It connects by IP address, so a port needs one.
    [[nodiscard]] std::string verbs_device(const Ports& own) const {
        for (const int port : own)
            if (holds(interfaces_, node_.nics[port].name)) return node_.nics[port].device;
        return asked() ? node_.nics[own[0]].device : "";
    }

    void note_verbs_prefix() {
        std::vector<std::string> names;
        for (const auto& share : shares_)
            for (const auto& [variable, value] : share.env)
                if (variable == "FI_VERBS_DEVICE_NAME") names.push_back(value);
        sort_unique(names);
        for (const auto& name : names)
            for (const auto& other : node_.nics) {
                if (other.device == name || !other.device.starts_with(name) || !other.up) continue;
                notes_.push_back(fmt::format(
                    "libfabric takes FI_VERBS_DEVICE_NAME={} as a prefix, so it may also use {}; UCX is not affected",
                    printable(name), printable(other.device)));
                return;
            }
    }

    /// It counts the NICs that it finds, which gives their own numbers only where none is missing.
    [[nodiscard]] bool cray_numbers_are_known() const {
        const auto count = std::ranges::count(node_.nics, Fabric::slingshot, &Nic::fabric);
        return std::ranges::all_of(node_.nics, [&](const Nic& nic) {
            return nic.fabric != Fabric::slingshot ||
                   (nic_fault(nic).empty() && whole_number(unit_number(nic.device)).value_or(count) < count);
        });
    }

    /// "NIC:local ranks;...". It must name every rank of the node, also those that this plan knows nothing of.
    [[nodiscard]] std::string cray_mapping() const {
        std::map<int, Bitmap> users;
        Bitmap planned;
        for (std::size_t i = 0; i < shares_.size(); ++i) {
            users[network_.ports[i][0]].insert(shares_[i].rank);
            planned.insert(shares_[i].rank);
        }
        for (int rank = std::max(network_.request.ranks - 1, planned.last()); rank >= 0; --rank)
            if (!planned.contains(rank)) users.begin()->second.insert(rank);
        return joined(users, ";", [&](const auto& entry) {
            return fmt::format("{}:{}", unit_number(node_.nics[entry.first].device), entry.second.list());
        });
    }

    const NetworkPlan& network_;
    const Node& node_;
    std::vector<Share>& shares_;
    std::vector<std::string>& notes_;
    std::vector<std::string> interfaces_;
};

}  // namespace

void write_network_variables(const NetworkPlan& network, std::vector<Share>& shares, std::vector<std::string>& notes) {
    const auto is_unnamed = [&](int port) {
        return network.node.nics[port].device.empty() && network.node.nics[port].fabric != Fabric::ethernet;
    };
    if (std::ranges::any_of(network.usable, is_unnamed)) return;
    FabricWriter writer(network, shares, notes);
    switch (network.node.nics[network.ports.front().front()].fabric) {
        case Fabric::ethernet: return writer.ethernet();
        case Fabric::roce:
        case Fabric::infiniband: return writer.verbs();
        case Fabric::slingshot: return writer.slingshot();
        case Fabric::efa: return writer.efa();
        case Fabric::omnipath: return writer.omnipath();
    }
}

}  // namespace tilebind
