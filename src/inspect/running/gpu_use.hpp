#pragma once

#include <functional>
#include <span>

#include "probe/gpu_contexts.hpp"

namespace tilebind {

/// The GPUs that some processes use together.
struct GpuUse {
    std::vector<DeviceId> devices;
    std::vector<DeviceId>
        strays;  ///< Those with a small context beside a larger one, such as a library leaves on device 0.
};

/// Asks each vendor's driver which GPUs processes use.
class GpuUsers {
  public:
    /// `ask_nvml` may throw. `root` is prefixed to /sys and /proc; without one, the kernel's files are not read.
    GpuUsers(const Node& node, const std::optional<std::string>& root,
             const std::function<std::vector<GpuContext>()>& ask_nvml);

    /// Those that a driver lists.
    [[nodiscard]] std::vector<pid_t> pids() const;
    /// Empty if the drivers cannot tell.
    [[nodiscard]] std::optional<GpuUse> use_of(std::span<const pid_t> pids) const;
    /// Why they cannot; empty if nothing is known of that.
    [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

  private:
    void add_listed(std::vector<GpuContext> contexts, std::string_view device_file);

    const Node& node_;
    KernelFiles files_;
    std::vector<GpuContext> listed_;
    bool reads_drm_ = false;
    bool lists_all_ = true;
    std::string obstacle_;
};

}  // namespace tilebind
