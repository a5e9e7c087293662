#pragma once

#include "plan/layout.hpp"

namespace tilebind {

/// Whether the job has the node's CPUs, apart from a few that a site may reserve. Where it has only some of the GPUs,
/// other jobs may then be running on the same CPUs.
bool has_all_cpus(const Node& node);
/// The CPUs of the cores that these leaves get when every device of the node has a rank.
CpuSet home_cpus(const Node& node, const std::vector<DeviceId>& leaves);

/// Narrows claims of `each` cores a rank to their devices' home cores or, where those are too few, to enough from there
/// on. They stay as they are in a job that has all GPUs, or only some CPUs. Their ranks count along `slots`.
std::vector<CoreClaim> from_home(const Node& node, const Layout& layout, const std::vector<int>& slots,
                                 const CpuSet& usable, const std::vector<CoreClaim>& claims, int each);

}  // namespace tilebind
