#pragma once

#include "decide/rank_share.hpp"

namespace tilebind {

/// The signs that the program will not work well in this share, each with the option that settles it.
std::vector<std::string> program_notes(const Situation& situation, const RankShare& planned);

}  // namespace tilebind
