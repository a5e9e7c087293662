#pragma once

#include "probe/mps_daemon.hpp"
#include "tilebind/explain.hpp"

// A client of NVIDIA's MPS sees only the daemon's GPUs, and the numbers in its own mask count inside those.
namespace tilebind {

/// The NVIDIA GPUs that a program with this environment sees without MPS, in its order.
std::vector<DeviceId> cuda_view(const Node& node, const Environment& environment);
/// A mask of these, by UUID where that is wanted and all have one. Numbers count in `counted`, or else by address.
std::string cuda_list(const Node& node, const std::vector<DeviceId>& devices, bool by_uuid,
                      std::vector<DeviceId> counted = {});
/// The GPUs that the daemon offers. Empty unless it is known to have a mask.
std::optional<std::vector<DeviceId>> offered_devices(const Node& node, const std::optional<MpsDaemon>& daemon);
/// A client's environment, with the mask that would show it the same GPUs without the daemon.
Environment without_mps(const Node& node, Environment environment, const std::optional<MpsDaemon>& daemon);
/// As `explain`, for a client of this daemon if there is one.
Explanation explain_with_mps(const Node& node, const Environment& environment, const std::optional<MpsDaemon>& daemon);

}  // namespace tilebind
