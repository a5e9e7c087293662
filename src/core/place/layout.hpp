#pragma once

#include <memory>
#include <string>
#include <vector>

#include "place/devices.hpp"

// What the steps of a placement hand to each other. placement.cpp has their order.
namespace tilebind {

using Notes = std::vector<std::string>;

/// By rank.
using Requests = std::vector<std::shared_ptr<const Request>>;

/// Number `index`, from 0, of `count` that share something.
struct Fraction {
    int index = 0;
    int count = 1;
};

/// Ranks that have one grant and one request, which narrows it. Any of them can take any other's place.
struct Group {
    std::vector<int> ranks;        ///< Ascending.
    std::vector<DeviceSet> units;  ///< One for each device; without GPUs, one that has none.
    CpuSet cpus;
    CpuSet worker_cpus = {};
    int slices = 0;                      ///< Per tile, where the devices are slices.
    std::vector<DeviceId> granted = {};  ///< The leaves that it may be shown, whatever the request.
    DeviceSet own = {};                  ///< The devices of a single rank that no other has, and that stay its own.
    bool keeps_cores = false;            ///< It is a single rank that gets all of `cpus`, near its devices or not.
    bool cpu_only = false;
    std::shared_ptr<const Request> request = {};  ///< Groups that ask for devices and cores alike have the same.
    bool takes_first = false;                     ///< Fewer ranks than units take the first ones, and do not spread.
    Per per = Per::tile;                          ///< What one of its units is.
    bool keeps_view = false;   ///< It is the node's only rank and has all that it sees, so it gets no mask.
    Fraction of_devices = {};  ///< With `--part`, among the jobs that have the same devices.

    [[nodiscard]] bool has_gpus() const { return !units.front().devices.empty(); }
};

/// A place for one rank of a group.
struct RankSlot {
    int group = 0;
    int device_set = 0;
    CpuSet cpus = {};
    CpuSet ccl_cpus = {};
    bool kept = false;  ///< `cpus` are those that the rank has already.
    int threads = 0;    ///< Unless 0, its own part of `cpus`, which it does not use alone or in full.
    int sharing = 1;    ///< How many ranks run on `cpus`.
};

struct Layout {
    std::vector<Group> groups;
    std::vector<DeviceSet> device_sets = {};
    std::vector<RankSlot> slots = {};  ///< In device order, and by rank once they are numbered.
    Notes notes = {};
    int fewest_cores = 0;           ///< Of any rank that is not CPU-only; 0 where cores are shared.
    std::vector<CpuSet> pins = {};  ///< By rank: where it would run without tilebind. Empty if that is not known.
    int pinned_cores = 0;           ///< Of all those pins together.
    bool is_at_home = false;        ///< The groups have been kept to their devices' home cores.
    bool has_only_rank = false;     ///< Its one rank is the only one on the node.
    bool has_far_cores = false;     ///< Too few cores were local to the devices.
    bool within_numa = false;       ///< Cray MPICH is set to refuse a rank that spans NUMA nodes.

    [[nodiscard]] const Group& group_of(int slot) const { return groups[slots[slot].group]; }
    [[nodiscard]] const DeviceSet& devices_of(int slot) const { return device_sets[slots[slot].device_set]; }
};

}  // namespace tilebind
