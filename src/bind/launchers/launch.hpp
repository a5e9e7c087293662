#pragma once

#include "base/names.hpp"
#include "probe/processes.hpp"
#include "tilebind/bitmap.hpp"

namespace tilebind {

struct Launcher;

/// When in a process's life it is bound.
enum class Moment {
    before_exec,
    in_process,
    after_start,  ///< Its GPU runtime and its network may be up, so that no mask or NIC can be chosen any more.
};

/// The nearest process outside a rank.
struct Starter {
    Process process;
    bool is_launcher = false;  ///< It has the name of the launcher's own process, and is no mere wrapper.
    std::optional<CpuSet> cpus = {};
    std::optional<Environment> environment = {};
    std::string arguments = {};  ///< In lower case and joined by "=", so that "-a b" and "-a=b" read alike.
    bool shares_cgroup = true;

    /// Whether its arguments hold any of these texts.
    [[nodiscard]] bool mentions(Names texts) const;
};

/// What a process can learn of its launch without asking the other ranks.
struct Launch {
    const Launcher* launcher = nullptr;
    /// Those that tell the rank: its own, a wrapper's where that cleared them, or none where they are stale.
    Environment variables;
    bool lacks_variables = false;  ///< The launcher's process is there, and its variables are gone.
    std::optional<Starter> starter = {};
    Process origin = {};  ///< The rank's first process, which may be a wrapper.
    CpuSet pinned = {};
    std::optional<CpuSet> origin_cpus = {};
    CpuSet cgroup = {};
    std::optional<int> cpu_quota = {};
    Moment moment = Moment::before_exec;
    bool replaces_binding = false;  ///< One that nobody asked for. The CPUs here are those from before it.
    bool rank_is_typed = false;
    std::string id = {};  ///< Equal for the processes of one rank of one launch.

    /// The launcher's process, if it is part of `name`.
    [[nodiscard]] std::optional<Process> naming_process() const;
    /// Equal for the ranks of one launch on this host, and for no others. Empty where nothing names the launch.
    [[nodiscard]] std::string name() const;
    /// Whether its ranks start together, so that they can plan as one.
    [[nodiscard]] bool starts_together() const;
};

}  // namespace tilebind
