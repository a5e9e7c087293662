#pragma once

#include "decide/rank_state.hpp"

// What follows from a scheduler's word on what the job asked for.
namespace tilebind {

/// Keeps the node to the job's cores where the scheduler has not.
void keep_to_told_cores(const Launch& launch, Node& node);
/// GPUs that were asked for task by task go to each task, and a job that asked for none runs without.
void follow_told_gpus(RankState& state);

}  // namespace tilebind
