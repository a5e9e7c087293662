#pragma once

#include "decide/rank_state.hpp"

// What a rank's program changes in a share that was planned without regard to it.
namespace tilebind {

/// Fits the thread counts, and the pin of a program that places its own workers.
void fit_to_program(const RankState& state, const Request& request, Share& share);
/// The signs that the program will not work in this share, each with the option that settles it.
std::vector<std::string> program_notes(const RankState& state, const Request& request, const Share& share);

}  // namespace tilebind
