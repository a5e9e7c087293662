#pragma once

#include "decide/observation.hpp"
#include "tilebind/launch.hpp"

namespace tilebind {

/// As `this_job`, which is for a binding inside the process. `more_cpus` count as the calling thread's too.
Job observe_job(const Environment& environment, RankOverride given, Moment moment, const CpuSet& more_cpus = {});
/// Adds the facts of this host. A job without a launch is taken to give every rank this one's grant.
Observation observe(const Environment& environment, Job job, SourcedRequest asked);

/// How a rank reaches the others, where that is not as `run` does.
struct GatherOptions {
    bool dry_run = false;
    Exchange exchange = {};                    ///< Takes the place of the meeting.
    std::function<void()> while_waiting = {};  ///< Called again and again while no part is free. It may throw.
    bool starts_mps = false;  ///< The caller is about to execute the program, so it can leave a keeper behind.
};

/// Gathers what the decision needs, and makes it.
Assignment assign(const Node& node, Observation observation, const GatherOptions& options);

}  // namespace tilebind
