#pragma once

#include <vector>

#include "place/layout.hpp"

namespace tilebind {

/// What one of several independent jobs on a node gets.
struct JobPart {
    std::vector<DeviceSet> device_sets;
    CpuSet cpus;
    CpuSet worker_cpus;
    bool shares_cores = false;
    Fraction of_devices = {};
};

/// Places the jobs as if they were ranks, and picks the request's own.
JobPart own_part(const Node& node, const std::vector<DeviceSet>& units, const CpuSet& cpus, const CpuSet& worker_cpus,
                 const Request& request);

}  // namespace tilebind
