#pragma once

#include "place/cores.hpp"

// Where cores that are local to the devices are not all that a job should get. Both functions start from `local`, the
// division of those, and return it if they cannot do better.
namespace tilebind {

/// Every rank gets an equal part of all usable cores, the nearest first. A job that was given cores 55-86, of which
/// only 55 is local to its one GPU, keeps all 32.
CoreShares over_all_cores(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims,
                          CoreShares local);

/// If the devices' sockets have an idle core for every rank, each socket is divided evenly among its own ranks. On a
/// DGX A100 the GPUs hang on four of eight NUMA nodes, so eight ranks get 16 cores each and not 8.
CoreShares over_sockets(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims, CoreShares local);

}  // namespace tilebind
