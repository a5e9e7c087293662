#pragma once

#include "launchers/launch.hpp"
#include "plan/sourced_request.hpp"
#include "probe/mps_daemon.hpp"
#include "tilebind/assignment.hpp"

namespace tilebind {

/// The part of the node that `--part any` found free.
struct JobSlot {
    int number = 0;
    int count = 1;
    std::optional<int> slices;  ///< Per tile, where the parts are made of slices.
};

/// All that one rank knows before it hears from the others.
struct Observation {
    Environment environment;
    Job job;  ///< Its `launch` is set.
    SourcedRequest asked;
    std::vector<std::string> program = {};  ///< The command that the rank will execute, if that is known.
    bool is_torch_script = false;           ///< It selects device LOCAL_RANK.
    bool has_fixed_places = false;          ///< An OpenMP runtime will pin its threads to the CPUs that it has now.
    bool is_unasked = false;                ///< A site binds the job, whose user has said nothing.
    bool has_communicator = false;          ///< The ranks can tell each other their grants without a meeting.
    std::optional<JobSlot> slot = {};
    std::optional<MpsDaemon> mps = {};  ///< One that is running already.
    std::string host = {};
    int online_cpus = 0;
};

/// What the ranks of a node told each other.
struct Gathered {
    std::vector<std::string> entries;  ///< By rank; empty for one that did not come.
    std::string failure = {};          ///< Why some are missing.
    bool reports_failure = false;      ///< This rank is the one to say so.
};

/// From the entries of a meeting that ended after so many seconds without a newcomer.
Gathered gathered_from(std::vector<std::string> entries, int own_rank, double wait);
}  // namespace tilebind
