#pragma once

#include "place/layout.hpp"

namespace tilebind {

/// Whether the job has the node's CPUs, apart from a few that a site may reserve. Where it has only some of the GPUs,
/// other jobs may then be running on the same CPUs.
bool has_all_cpus(const Node& node);
/// Whether a scheduler or a user gave the job some CPUs, where it does not merely have all that the site allows.
bool was_given_cpus(const Node& node);
/// The CPUs of the cores that these leaves get when every device of the node has a rank.
CpuSet home_cpus(const Node& node, const std::vector<DeviceId>& leaves);

/// Jobs on different GPUs that were pinned apart must stay apart. So this gives the home cores of `leaves` for a job
/// that has them, has only some GPUs, and whose ranks arrive on no more cores than those. Otherwise it is empty.
CpuSet home_for_pins(const Node& node, const std::vector<DeviceId>& leaves, const CpuSet& job, int pinned_cores);
/// Keeps every group to those, unless an option chooses the cores.
Layout kept_at_home(const Node& node, Layout layout);
/// Narrows claims of `each` cores a rank to their devices' home cores or, where those are too few, to enough from there
/// on. They stay as they are in a job that has all GPUs, or only some CPUs. Their ranks count along `slots`.
std::vector<CoreClaim> from_home(const Node& node, const Layout& layout, const std::vector<int>& slots,
                                 const CpuSet& usable, const std::vector<CoreClaim>& claims, int each);

}  // namespace tilebind
