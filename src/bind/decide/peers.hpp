#pragma once

#include "plan/sourced_request.hpp"

namespace tilebind {

/// What one rank tells the others of its observation.
struct Peer {
    Grant grant;
    bool has_users_pin = false;
    bool has_jobs_devices = false;
    std::vector<std::string> options = {};  ///< Those that bear on other ranks' shares, as `option_words` gives them.
    OptionSet defaults = {};                ///< Those among them that nobody typed.
};

std::string peer_entry(const Peer& peer);
/// Empty for the entry of a rank that has failed, or that knows another node or release.
std::optional<Peer> parse_peer(const Node& node, std::string_view entry);
/// Fills in the options.
void share_options(const SourcedRequest& asked, Peer& peer);

}  // namespace tilebind
