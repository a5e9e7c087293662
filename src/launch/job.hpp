#pragma once

#include "launch/ancestry.hpp"

namespace tilebind {

/// What a process can learn of its launch without asking the other ranks.
struct Launch {
    Ancestry ancestry;
    CpuSet pinned;
    CpuSet cgroup;
    std::optional<CpuSet> cpus;  ///< Those of the whole launch, if the launcher shows them.
    bool typed_rank = false;
    bool typed_cpus = false;  ///< The launch may use only the CPUs that its ranks are pinned to.
    std::string id;           ///< Equal for the processes of one rank of one launch.
};

/// Whether every rank on the node has the same CPUs to divide, as far as there is any sign.
bool has_common_cpus(const Node& node, const Launch& launch);
/// Likewise for its devices. `inherited` is the view of `environment`.
bool has_common_devices(const Node& node, const Environment& environment, const View& inherited, const Launch& launch);
/// Whether the launcher put OMP_NUM_THREADS there on its own.
bool has_launchers_thread_count(const Environment& environment, const Launch& launch);

}  // namespace tilebind
