#pragma once

#include "decide/situation.hpp"
#include "plan/recipient.hpp"

namespace tilebind {

/// A share, before it is compared with what the process has now.
struct RankShare {
    Share share;
    std::vector<std::string> notes = {};  ///< For this rank to print.
    Options options = {};                 ///< Those that could be met.
    Request in_force = {};                ///< They, together with an outer binding's.
    bool is_unchanged = false;            ///< It is the share that the rank has.
    std::optional<MpsService> mps = {};
};

/// What this process can still take.
Recipient recipient_of(const Situation& situation);

/// The share of a rank that has none yet.
RankShare first_share(const Situation& situation, const Options& layered, const Gathered& gathered);

}  // namespace tilebind
