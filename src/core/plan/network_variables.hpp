#pragma once

#include <string>
#include <vector>

#include "place/network_choice.hpp"

namespace tilebind {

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
