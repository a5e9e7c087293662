#pragma once

#include "place/layout.hpp"

// The first step of a placement: what each rank may use, before anything is divided.
namespace tilebind {

/// The leaves that the environment grants and `--gpus` leaves in play. Empty on a node where the job has no GPU at all.
std::vector<DeviceId> leaves_in_play(const Node& node, const Environment& environment, const View& inherited,
                                     const Request& request, Notes& notes);
/// The ranks of a launch in which each has the whole of what the node and the environment grant.
Layout groups_in_common(const Node& node, const Environment& environment, const View& inherited,
                        const Request& request);
/// The ranks of a launch, grouped by their grants. The node's allowed CPUs are those of all grants.
Layout groups_by_grant(const Node& node, const Environment& environment, const View& inherited,
                       const std::vector<Grant>& grants, const Requests& requests);

}  // namespace tilebind
