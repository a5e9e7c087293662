#pragma once

#include "plan/gpu_choice.hpp"
#include "plan/layout.hpp"

// Plans as one rank of a launch makes them. `inherited` is the view of its environment, and only its own share is
// whole.
namespace tilebind {

/// Where ranks would run without tilebind, as far as one of them can tell.
struct CommonPins {
    CpuSet own = {};    ///< Empty if it is not known. The others' are taken to be as large.
    int all_cores = 0;  ///< Of all ranks' pins together.
};

/// All ranks have this rank's grant. `rule` is their program's, for
/// `--keep-gpus`. Without a rank all shares are whole.
Plan plan_in_common(const Node& node, const Environment& environment, const View& inherited, const Request& request,
                    const GpuRule& rule, const CommonPins& pins, std::optional<int> rank);
/// The grants are narrowed by `--gpus` already.
Plan plan_from_grants(const Node& node, const Environment& environment, const View& inherited,
                      const std::vector<Grant>& grants, const Requests& requests, std::optional<int> rank);
/// Nothing is known of the other ranks, so the plan has one share, which keeps the rank's CPUs. Devices that are its
/// own, or a single one, stay too. `own_cpus` says that no other rank has these CPUs, so that options may divide them.
Plan plan_alone(const Node& node, const Environment& environment, const View& inherited, const Grant& grant,
                const Request& request, int rank, bool own_cpus);
/// Whether `plan_alone` leaves the rank all its devices.
bool keeps_devices(const Grant& grant);

}  // namespace tilebind
