#pragma once

#include "decide/marks.hpp"
#include "decide/observation.hpp"
#include "launchers/launchers.hpp"
#include "programs/programs.hpp"

namespace tilebind {

/// An observation, read in the light of the node and of any earlier binding.
struct Situation {
    const Observation& observation;

    Environment arrived = {};      ///< The variables, without those of a binding that this one replaces.
    Environment environment = {};  ///< Also without what a binding set for another share, and as if there were no MPS.
    bool has_users_thread_count = true;  ///< If OMP_NUM_THREADS is set, neither the launcher nor a binding did that.
    ProgramTraits program = {};

    Mark outer = {};        ///< Of the binding that the process is under, if there is one.
    bool is_bound = false;  ///< That was made for this very rank, which keeps within its share.

    Rank rank = {};             ///< As it is reported.
    bool is_farm_task = false;  ///< It takes a free part of the node.
    int local = 0;              ///< Its number among the ranks that divide the node or the part.
    int ranks = 1;              ///< How many those are; or `rank_per_device`.

    Node node = {};         ///< It allows only the job's CPUs.
    CpuSet site_cpus = {};  ///< Those that it allowed before.
    View inherited = {};    ///< The GPUs that the process would see.

    [[nodiscard]] const Call& call() const { return observation.call; }
    [[nodiscard]] const Launch& launch() const { return *observation.job.launch; }
};

/// The observation must outlive the result.
Situation situation_of(const Node& node, const Observation& observation);

}  // namespace tilebind
