#pragma once

#include "decide/rank_share.hpp"

// A binding in a rank that has its share already. It never leaves that share, and overrides the request in force
// option by option.
namespace tilebind {

/// What is left to do of `asked`. Its settings are the typed ones that differ from the outer binding's. Its request has
/// the outer binding's others too, apart from those that would divide the share a second time.
///
/// Under `run --gpus-per-rank 2 --smt`, an inner `run --smt --nic all` has the setting `nic`, and a request for `smt`
/// and `nic`.
Options over_outer_binding(const Mark& outer, const Options& asked);

RankShare second_share(const Situation& situation, const Options& options);

}  // namespace tilebind
