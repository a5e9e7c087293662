#pragma once

#include "decide/peers.hpp"
#include "place/placement.hpp"

namespace tilebind {

/// A placement as one rank of a launch makes it. Every rank makes the same, as far as it knows the others.
struct RankPlacement {
    JobPlacement placement;
    int slot = 0;              ///< This rank's.
    bool knows_others = true;  ///< Otherwise only its own slot is real.
    bool is_first = false;     ///< Of the ranks that take part, so it prints the node's notes.
    Notes first_notes = {};    ///< They go before the plan's.
    Notes last_notes = {};
    std::string far_cores_note = {};  ///< As in `Recipient`.
};

RankPlacement place_rank(const Situation& situation, const Options& options, const Others& others);

/// What the ranks assume where `others` has a doubt.
std::string_view assumption_in_doubt(const Situation& situation, const Options& options, const Others& others);

}  // namespace tilebind
