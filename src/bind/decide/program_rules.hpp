#pragma once

#include "decide/rank_state.hpp"

namespace tilebind {

/// The signs that the program will not work in this share, each with the option that settles it.
std::vector<std::string> program_notes(const RankState& state, const Request& request, const Share& share);

}  // namespace tilebind
