#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tilebind/rank.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

struct Launch;
class Descriptor;

/// What `this_job` finds.
struct Job {
    Rank rank;
    CpuSet cpus;  ///< Those that all ranks on the node may divide, whatever each is pinned to.
    std::shared_ptr<const Launch> launch;
};

/// The daemon of NVIDIA's Multi-Process Service that a share needs.
struct MpsService {
    Variables variables;  ///< Its mask.
    CpuSet cpus;
    std::vector<DeviceId> devices = {};  ///< Those that the share sees. Ranks that see the same have the same daemon.
};

/// One rank's share, and how to bind the process to it.
struct Assignment {
    Rank rank;
    Share share;
    std::vector<std::string> notes;  ///< Those that this rank should print: the node's go to its first rank.
    Variables marks = {};            ///< By which a later binding knows of this one.
    CpuSet cpus_before = {};         ///< Those that the process would have run on.

    bool changes_nothing = false;  ///< `--off`, or tilebind cannot make sense of the launch, as a note then says.
    bool is_in_force = false;      ///< An outer binding gave the rank this very share.
    bool resets_memory = false;    ///< An earlier binding's memory policy is to end.
    bool restores_cpus = false;    ///< The CPUs that the share keeps are those from before an earlier binding.

    bool memory_is_default = false;  ///< Nobody typed the memory policy, so a kernel that refuses it stops nothing.
    bool cpus_are_default = false;   ///< Likewise for the CPUs.
    std::optional<CpuSet> job_cpus = {};  ///< Set if the plan is for another machine, so that it may name others.

    std::shared_ptr<Descriptor> part_lock = {};  ///< Holds a part that `--part any` took, for good once it is applied.
    std::optional<MpsService> mps = {};          ///< Set if the ranks need a daemon that is not running yet.
};

/// The share in one line, for a job's log.
std::string describe(const Assignment& assignment);

/// All that binding does to a process.
struct Binding {
    std::optional<CpuSet> cpus;
    MemoryPolicy memory_policy = MemoryPolicy::first_touch;  ///< That one sets none, and `none` ends one.
    Bitmap memory;
    Variables set;  ///< With the marks by which a later binding knows that this rank has its share already.
    std::vector<std::string> unset;
};

/// A pure step, which every front applies.
Binding resolve(const Assignment& assignment);

}  // namespace tilebind
#pragma GCC visibility pop
