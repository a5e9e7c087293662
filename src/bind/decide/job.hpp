#pragma once

#include "launchers/launchers.hpp"
#include "tilebind/assignment.hpp"

// What the whole job was given, as far as one rank can tell, which its launcher may already have pinned and masked.
namespace tilebind {

Job job_of(Launch launch, Environment environment, RankOverride given);
/// Whether the launch may use only the CPUs that its ranks are pinned to.
bool has_users_pins(const Launch& launch);
/// Whether the job's CPUs are just those of its ranks' pins together, as in a step of Slurm's.
bool has_only_pinned_cpus(const Launch& launch);
/// Whether every rank on the node has the same CPUs to divide, as far as there is any sign.
bool has_common_cpus(const Node& node, const Environment& environment, const Job& job);
/// Likewise for its devices. `inherited` is the view of `environment`.
bool has_common_devices(const Node& node, const Environment& environment, const View& inherited, const Launch& launch);
/// Whether the launcher put OMP_NUM_THREADS there on its own.
bool has_launchers_thread_count(const Environment& environment, const Launch& launch);

}  // namespace tilebind
