#pragma once

#include <vector>

#include "running/process.hpp"
#include "tilebind/launch.hpp"

namespace tilebind {

/// A process that does the work of a rank.
struct Worker {
    Process process;
    std::optional<Environment> environment;  ///< Empty if it cannot be read.
    std::optional<Rank> rank;                ///< Empty without a launcher.
    pid_t launcher = 0;
    std::string launch;                ///< Equal for the ranks of one launch.
    std::vector<pid_t> children = {};  ///< All below it that are no workers themselves.
    bool uses_gpu = false;

    /// Its own first, and then its children's.
    [[nodiscard]] std::vector<pid_t> pids() const;
};

struct Census {
    std::vector<Worker> workers;  ///< By launch, then by rank.
    std::vector<std::string> notes;
};

/// These processes, with each launcher among them standing for its ranks. Without any, this user's ranks, and
/// the other processes of this user among `gpu_users`.
Census take_census(const std::vector<pid_t>& named, const std::vector<pid_t>& gpu_users);

}  // namespace tilebind
