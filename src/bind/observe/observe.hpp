#pragma once

#include "decide/observation.hpp"

// Reads what this process can know by itself.
namespace tilebind {

/// As `this_job`, for any moment. `more_cpus` count as the calling thread's too.
Job observe_job(const Environment& environment, RankOverride given, Moment moment, const CpuSet& more_cpus = {});

Observation observe(const Node& node, const Call& call);

}  // namespace tilebind
