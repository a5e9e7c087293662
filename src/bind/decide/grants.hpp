#pragma once

#include "decide/rank_state.hpp"

// Plans from the ranks' grants, as far as they are known.
namespace tilebind {

/// The devices and CPUs that this rank arrived with, within `--gpus`.
Grant own_grant(const RankState& state, const Request& request, std::vector<std::string>& notes);
/// As `entry_for_peers`.
std::optional<std::string> grant_entry(const RankState& state);
/// Adds to `dropped_defaults` a note on each that cannot be met.
Planned plan_share(const RankState& state, const Gathered& gathered, std::vector<std::string>& dropped_defaults);

}  // namespace tilebind
