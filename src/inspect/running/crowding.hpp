#pragma once

#include "running/launches.hpp"

// Threads and child processes that compete for some of a rank's CPUs.
namespace tilebind {

/// More busy threads than the CPUs that they all may run on.
struct Crowd {
    CpuSet cpus;
    int threads = 0;
};

/// By worker: its worst crowd, children included, that two looks 0.1 s apart both find.
std::vector<Crowd> find_crowds(const std::vector<Worker>& workers);
/// Adds the crowds that the audit's rule cannot see to a launch's verdict, and names OpenMP's pin where that is the
/// cause.
void blame_crowds(const Node& node, const std::vector<Crowd>& crowds, RunningLaunch& launch);

}  // namespace tilebind
