#pragma once

#include "decide/rank_state.hpp"

// What a rank can infer of the other ranks, and when it has to ask them.
namespace tilebind {

/// How a rank learns the grants of the others: they are its own, it asks for them, or it does without.
enum class Method { common, compared, alone };

Method method_for(const RankState& state);
/// Whether its pin is a grant.
bool keeps_to_pins(const RankState& state);
/// Whether the devices that it arrived with are surely the whole job's, and likewise for its CPUs too.
bool has_jobs_devices(const RankState& state);
bool has_jobs_grant(const RankState& state);
bool shows_several_programs(const RankState& state);

}  // namespace tilebind
