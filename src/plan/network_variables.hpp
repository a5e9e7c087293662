#pragma once

#include <string>
#include <vector>

#include "plan/network_choice.hpp"

namespace tilebind {

/// Every variable by which a user or a module can overrule one that the plan would write.
inline constexpr std::array network_settings{"UCX_NET_DEVICES",    "FI_TCP_IFACE",         "FI_VERBS_DEVICE_NAME",
                                             "FI_VERBS_IFACE",     "FI_CXI_DEVICE_NAME",   "FI_EFA_IFACE",
                                             "FI_OPX_HFI_SELECT",  "MPICH_OFI_NIC_POLICY", "MPICH_OFI_NIC_MAPPING",
                                             "MPICH_OFI_NUM_NICS", "CRAY_MPICH_VERSION",   "CRAY_MPICH_DIR"};

/// The ports that a plan has given out, by share.
struct NetworkPlan {
    const Node& node;
    const Environment& environment;
    const Request& request;
    const Ports& usable;
    const std::vector<Ports>& ports;
    bool listed = false;  ///< The user named the ports to choose from.
};

/// Adds the variables that point each library of the ports' fabric at a share's ports.
void write_network_variables(const NetworkPlan& network, std::vector<Share>& shares, std::vector<std::string>& notes);

}  // namespace tilebind
