#pragma once

#include "launchers/launch.hpp"
#include "options/options.hpp"
#include "probe/mps_daemon.hpp"
#include "tilebind/launch.hpp"

namespace tilebind {

/// What becomes of an assignment.
enum class Purpose {
    execute,      ///< The caller applies it and executes the program, so it can leave an MPS keeper behind.
    bind_itself,  ///< The caller applies it to its own process.
    hand_over,    ///< Someone else may apply it, later or to another process.
    dry_run,      ///< It is only shown, so nothing waits, is held or is started.
};

/// What a front says of the process that it wants a share for.
struct Call {
    Environment environment;
    Options asked;
    Purpose purpose = Purpose::bind_itself;
    Moment moment = Moment::before_exec;
    RankOverride given = {};
    std::optional<Job> job = {};  ///< If the caller has found it already.
    /// Set for a process that has not started yet. Every rank is taken to have its CPUs and variables.
    std::optional<CpuSet> described_cpus = {};

    std::vector<std::string> program = {};  ///< The command that the process runs or will run, if that is known.
    bool is_torch_script = false;           ///< It selects device LOCAL_RANK.
    CpuSet openmp_cpus = {};        ///< They count as the process's, though OpenMP has pinned the calling thread.
    bool has_fixed_places = false;  ///< An OpenMP runtime will pin its threads to the CPUs that it has now.

    bool is_unasked = false;                   ///< A site binds the job, whose user has said nothing.
    bool may_stand_back = true;                ///< Otherwise whatever stops the binding is thrown.
    Exchange exchange = {};                    ///< A communicator's, which takes the place of the meeting.
    std::function<void()> while_waiting = {};  ///< Called again and again while no part is free. It may throw.
};

/// All that one rank knows before it hears from the others.
struct Observation {
    Call call;
    Job job;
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
