#pragma once

#include <functional>

#include "launch/job.hpp"
#include "launch/meeting.hpp"

// Learns the other ranks' grants, as far as that is needed and possible, and plans from them.
namespace tilebind {

/// How a rank comes to its binding, where that is not as `run` does.
struct Circumstances {
    bool dry_run = false;
    bool network_is_up = false;  ///< No NIC can be chosen any more.
    Exchange exchange = {};      ///< Takes the place of the meeting.
};

/// One rank, about to plan. The node is narrowed to the job's CPUs, and the request holds its number of ranks.
struct Applicant {
    const Node& node;
    const CpuSet& unnarrowed_cpus;
    const Environment& environment;
    const View& inherited;
    const Job& job;
    const Circumstances& circumstances;
};

struct Planned {
    Share share;
    std::vector<std::string> notes;  ///< For this rank to print.
};

/// The devices and CPUs that this rank arrived with, within `--gpus`.
Grant own_grant(const Applicant& applicant, const Request& request, std::vector<std::string>& notes);
/// Holds a meeting on `subject`, or says why none is possible.
Minutes consult(const Applicant& applicant, const Request& request, std::string_view subject, std::string entry,
                std::function<bool()> is_worth_waiting = {});
/// Whether the ranks of the launch start together, so that they can plan as one.
bool start_together(const Job& job);
/// `typed` is the request before any default of the launcher's, which the ranks compare.
Planned planned_for(const Applicant& applicant, const Request& request, const Request& typed);

}  // namespace tilebind
