#pragma once

#include "place/cores.hpp"
#include "place/layout.hpp"

namespace tilebind {

/// Slots that have one request, and divide one set of CPUs among them.
struct CpuPool {
    CpuSet cpus;
    CpuSet worker_cpus;
    std::vector<int> slots;
};

/// Sorts the slots into pools that have no core in common, as far as the cores suffice.
///
/// Ranks with the same CPUs and request are one pool. In `run --cores-per-rank 1 -- ./io : -n 4 run -- ./app` on 17
/// cores, the first program's pool gets one core and the second's the other 16.
std::vector<CpuPool> cpu_pools_of(const Node& node, const Layout& layout);

const Request& request_of(const Layout& layout, const CpuPool& pool);

/// The cores that these slots want. The claims' ranks count along `slots`.
std::vector<CoreClaim> claims_of_slots(const Node& node, const Layout& layout, const std::vector<int>& slots);

}  // namespace tilebind
