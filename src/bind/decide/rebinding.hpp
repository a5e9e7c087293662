#pragma once

#include "decide/rank_state.hpp"

// A binding in a rank that has its share already. It never leaves that share, and overrides the request in force
// option by option.
namespace tilebind {

/// What is left to do of `asked`. Its options are the typed ones that differ from the outer binding's. Its request has
/// the outer binding's others too, apart from those that would divide the share a second time.
SourcedRequest inside_binding(const Mark& outer, const SourcedRequest& asked);
Planned second_binding(const RankState& state);

}  // namespace tilebind
