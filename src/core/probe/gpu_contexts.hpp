#pragma once

#include <sys/types.h>

#include "probe/kernel_files.hpp"

// What the kernel's drivers tell of the GPUs that processes use.
namespace tilebind {

/// What one process holds on one device.
struct GpuContext {
    pid_t pid = 0;
    DeviceId device;
    std::uint64_t bytes = 0;  ///< 0 if the driver does not tell.
};

/// From one file of /proc/PID/fdinfo, by the kernel's drm-usage-stats. A runtime opens every card as it starts, so only
/// work or memory counts.
std::vector<GpuContext> parse_drm_client(const Node& node, pid_t pid, std::string_view fdinfo);
/// From all of a process's files. Empty if they cannot be read, or if its driver keeps no such figures.
std::optional<std::vector<GpuContext>> drm_contexts(const Node& node, const KernelFiles& files, pid_t pid);
/// Those of all processes, by their ids on the host. Empty if AMD's driver does not list them.
std::optional<std::vector<GpuContext>> kfd_contexts(const Node& node, const KernelFiles& files);
/// The same from Intel's out-of-tree i915, which tells no tile. Empty under a driver that lists no clients.
std::optional<std::vector<GpuContext>> i915_contexts(const Node& node, const KernelFiles& files);

/// Whether the process has a file open whose path starts so.
bool has_open_file(const KernelFiles& files, pid_t pid, std::string_view start);

}  // namespace tilebind
