#pragma once

#include <vector>

#include "plan/cores.hpp"
#include "tilebind/plan.hpp"
#include "tilebind/view.hpp"

namespace tilebind {

/// What goes to a rank as a whole: one device of the request's kind, or several of them.
struct Bundle {
    std::vector<DeviceId> devices;
    std::vector<DeviceId> leaves;
    CpuSet local;  ///< The CPUs local to any of them.
};

void merge_into(Bundle& bundle, const Bundle& other);
/// The granted leaves that the request leaves in play, in device order or that of `--gpus`.
std::vector<DeviceId> requested_leaves(const Node& node, const Environment& environment, const View& inherited,
                                       const Request& request);
/// One bundle for each tile or each card.
std::vector<Bundle> single_bundles(const Node& node, const std::vector<DeviceId>& leaves, Per per);
std::vector<Bundle> slice_bundles(const Node& node, const std::vector<Bundle>& tiles, int slices);
/// Bundles of `size` each: one card's first, then linked, then near ones. What is left over goes unused.
std::vector<Bundle> grouped_bundles(const Node& node, const std::vector<Bundle>& singles, int size);
/// `count` bundles of `size` neighbours each, evenly spaced round all of `singles`.
std::vector<Bundle> overlapping_bundles(const std::vector<Bundle>& singles, int size, int count);
/// The order in which bundles get one rank more than the others.
std::vector<int> spreading_order(const Node& node, const std::vector<Bundle>& bundles, const CpuSet& usable);
/// The bundle of each of `ranks` ranks, in bundle order. Loads differ by at most one.
std::vector<int> spread_ranks(const Node& node, const std::vector<Bundle>& bundles, int ranks, const CpuSet& usable);
/// The cores that ranks so assigned want.
std::vector<CoreClaim> claims_of(const std::vector<Bundle>& bundles, const std::vector<int>& assigned);

}  // namespace tilebind
