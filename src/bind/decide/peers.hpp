#pragma once

#include "decide/method.hpp"
#include "plan/defaults.hpp"

namespace tilebind {

/// What one rank tells the others of its observation.
struct Peer {
    Grant grant;
    bool has_users_pin = false;
    bool has_jobs_devices = false;
    std::vector<std::string> options = {};  ///< Those that bear on other ranks' shares, as `option_words` gives them.
    OptionSet defaults = {};                ///< Those among them that nobody typed.
};

/// By rank; empty for one that did not come.
using Peers = std::vector<std::optional<Peer>>;

/// The line that this rank must exchange with the others first. Empty where it can infer what they have.
std::optional<std::string> entry_for_peers(const Situation& situation, const Options& options);

/// What a rank knows of the others in the end, and so how it is placed.
struct Others {
    Method method = Method::common;
    Peers peers = {};            ///< Those that came to the meeting, if there was one.
    OptionSet defaults = {};     ///< Of all of those.
    std::string doubt = {};      ///< Why the ranks could not compare their grants, though they had to.
    bool are_unwrapped = false;  ///< Those that stayed away are taken for programs that tilebind does not start.
};

Others others_of(const Situation& situation, const Options& options, const Gathered& gathered);

}  // namespace tilebind
