#pragma once

#include "decide/marks.hpp"
#include "decide/observation.hpp"
#include "launchers/launchers.hpp"
#include "programs/programs.hpp"

namespace tilebind {

/// An observation, read in the light of the node and of any earlier binding.
struct RankState {
    const Observation& observation;
    Job job;                  ///< With the rank as it is planned.
    Rank rank;                ///< As it is reported.
    SourcedRequest asked;     ///< With the number of ranks.
    Node node;                ///< Narrowed to the job's CPUs.
    CpuSet node_cpus;         ///< Those that it allowed before.
    Environment arrived;      ///< The variables, without those of a binding that this one replaces.
    Environment environment;  ///< Also without what a binding or the launcher set for another share.
    View inherited;
    ProgramTraits program;
    bool is_bound = false;  ///< This very rank has its share already, and keeps within it.

    RankState(Node machine, const Observation& observed);
    [[nodiscard]] const Launch& launch() const { return *job.launch; }
    /// That of the launcher's programs, unless the request settles what a rank sees.
    [[nodiscard]] LocalRankUse local_rank_use() const;
};

struct Planned {
    Share share;
    std::vector<std::string> notes;   ///< For this rank to print.
    Request request = {};             ///< Without the defaults that gave way.
    bool is_unchanged = false;        ///< The share is the one that the rank has.
    std::vector<DeviceId> used = {};  ///< The devices of all ranks, each as often as it has ranks.
};

}  // namespace tilebind
