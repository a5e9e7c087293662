#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilebind/plan.hpp"

namespace tilebind {

/// Where a process stands in its job.
struct Rank {
    std::string launcher;  ///< Empty without one.
    int local = 0;
    int local_size = 1;  ///< Or `rank_per_device`, where the launcher does not tell.
    std::optional<int> world;
    std::optional<int> world_size;
};

/// `--rank` and `--ranks`.
struct RankOverride {
    std::optional<int> local;
    std::optional<int> local_size;
};

/// Reads one launcher's variables. `outer`, the environment of the launcher's own process, tells nested ones apart.
/// Throws at signs of several ranks that do not say which this one is.
Rank detect_rank(const Environment& environment, RankOverride given = {}, const Environment& outer = {});

/// This process's rank, and the CPUs that all ranks on the node may divide, whatever each is pinned to.
struct Job {
    Rank rank;
    CpuSet cpus;
};

Job this_job(const Environment& environment, RankOverride given = {});

/// If the node is this machine, narrows its allowed CPUs to those of the job that this process is in.
Node within_this_job(Node node, const Environment& environment);

struct Assignment {
    Rank rank;
    Share share;
    std::vector<std::string> notes;  ///< Those that this rank should print: the node's go to its first rank.
};

/// Plans the node for this process's job and picks this rank's share. Changes nothing.
Assignment assign(Node node, const Environment& environment, Request request, const Job& job);

/// Binds every thread of this process to the share's CPUs, sets the calling thread's memory policy, and reads both
/// back.
void apply_binding(const Assignment& assignment);
/// The share's variables, and the mark by which a later binding knows that this rank has its share already.
Variables exported_variables(const Assignment& assignment);

/// Binds this process as `tilebind run` would, variables included. Throws if a GPU runtime has read its mask already.
Assignment bind(const Request& request = {}, RankOverride given = {}, std::string_view node_source = {});

/// For a process whose GPU runtime may be running: binds as above, but writes no mask. TILEBIND_DEVICE names the
/// device, which `DeviceChoice` then picks among all that are shown.
Assignment bind_without_mask(Request request, RankOverride given, std::string_view node_source = {});

/// The GPU runtime that has started in this process, if one has.
std::optional<std::string> started_runtime();

}  // namespace tilebind
