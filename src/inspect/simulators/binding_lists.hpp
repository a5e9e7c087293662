#pragma once

#include "launchers/flags.hpp"
#include "tilebind/view.hpp"

// The lists that PALS and Slurm take, with an entry for each rank.
namespace tilebind {

/// CPUs or NUMA nodes: `what` is "cpu", "mem" or "ldom".
std::vector<Bitmap> typed_sets(std::string_view text, const std::string& what, const Bitmap& present);
/// The entries of each rank's GPU mask. Notes those that Slurm reads otherwise than they look.
std::vector<std::string> typed_gpus(std::string_view text, std::vector<std::string>& notes);
/// PALS deals out the allowed CPUs in the order of their numbers.
std::vector<CpuSet> cpus_by_depth(const Node& node, int ranks, int depth);

}  // namespace tilebind
