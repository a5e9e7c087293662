#pragma once

#include <vector>

#include "place/cores.hpp"
#include "tilebind/plan.hpp"
#include "tilebind/view.hpp"

namespace tilebind {

/// What goes to a rank as a whole: one device of the request's kind, or several of them.
struct DeviceSet {
    std::vector<DeviceId> devices;
    std::vector<DeviceId> leaves;
    CpuSet local;  ///< The CPUs local to any of them.
};

void merge_into(DeviceSet& device_set, const DeviceSet& other);
DeviceSet merged(const std::vector<DeviceSet>& device_sets);
/// The granted leaves that the request leaves in play, in device order or that of `--gpus`.
std::vector<DeviceId> requested_leaves(const Node& node, const Environment& environment, const View& inherited,
                                       const Request& request);
/// One device set for each tile or each card.
std::vector<DeviceSet> device_units(const Node& node, const std::vector<DeviceId>& leaves, Per per);
/// All these leaves, for one rank. A card that it sees as one device stays one.
DeviceSet whole_devices(const Node& node, const View& inherited, const Request& request,
                        const std::vector<DeviceId>& leaves);
std::vector<DeviceSet> slice_units(const Node& node, const std::vector<DeviceSet>& tiles, int slices);
/// Sets of `size` each: one card's first, then linked, then near ones. What is left over goes unused.
std::vector<DeviceSet> grouped_units(const Node& node, const std::vector<DeviceSet>& units, int size);
/// `count` device sets of `size` neighbours each, evenly spaced round all of `units`.
std::vector<DeviceSet> overlapping_sets(const std::vector<DeviceSet>& units, int size, int count);
/// The order in which device sets get one rank more than the others. Strong cards and those beside usable CPUs come
/// first. Among those, neighbours in the order share as little as they can: no socket, card, NUMA node or PCI switch.
/// With two 2-tile cards on each of two sockets it is gpu0.0, gpu2.0, gpu1.0, gpu3.0, gpu0.1 and so on.
std::vector<int> spreading_order(const Node& node, const std::vector<DeviceSet>& device_sets, const CpuSet& usable);
/// The device set of each of `ranks` ranks, in device set order. Loads differ by at most one.
std::vector<int> spread_ranks(const Node& node, const std::vector<DeviceSet>& device_sets, int ranks,
                              const CpuSet& usable);
/// The cores that ranks so assigned want.
std::vector<CoreClaim> claims_of(const std::vector<DeviceSet>& device_sets, const std::vector<int>& assigned);

}  // namespace tilebind
