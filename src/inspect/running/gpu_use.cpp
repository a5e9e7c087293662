#include "running/gpu_use.hpp"

#include <map>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "probe/processes.hpp"

namespace tilebind {
namespace {

/// An idle CUDA context takes about half of this.
constexpr std::uint64_t most_stray_bytes = std::uint64_t{1} << 30;

}  // namespace

GpuUsers::GpuUsers(const Node& node, const std::optional<std::string>& root,
                   const std::function<std::vector<GpuContext>()>& ask_nvml)
    : node_(node), files_(root.value_or("")) {
    const auto leaves = node.without_integrated(node.leaves());
    const auto has = [&](Vendor vendor) {
        return std::ranges::any_of(leaves, [&](DeviceId leaf) { return node.card(leaf).vendor == vendor; });
    };
    lists_all_ = !leaves.empty();
    if (has(Vendor::nvidia)) try {
            add_listed(ask_nvml(), "/dev/nvidia");
            // NVML leaves out the cards that this command's cgroup hides.
            lists_all_ = lists_all_ && node.working_leaves().size() == leaves.size();
        } catch (const Error& error) {
            lists_all_ = false;
            if (root) obstacle_ = error.what();
        }
    const auto of_amd = root && has(Vendor::amd) ? kfd_contexts(node, files_) : std::nullopt;
    if (of_amd) add_listed(*of_amd, "/dev/kfd");
    const auto of_intel = root && has(Vendor::intel) ? i915_contexts(node, files_) : std::nullopt;
    if (of_intel) add_listed(*of_intel, "/dev/dri/");
    if ((has(Vendor::intel) && !of_intel) || (has(Vendor::amd) && !of_amd)) {
        reads_drm_ = root && exists(files_.pci(node.card(leaves[0]).pci) + "/drm");
        lists_all_ = lists_all_ && reads_drm_;
    }
}

void GpuUsers::add_listed(std::vector<GpuContext> contexts, std::string_view device_file) {
    // Drivers give the host's ids. In a container, one of those is here only by chance.
    if (std::ranges::any_of(contexts, [](const GpuContext& one) { return one.pid <= 1 || !process_of(one.pid); })) {
        std::erase_if(contexts, [&](const GpuContext& one) {
            return one.pid <= 1 || !has_open_file(files_, one.pid, device_file);
        });
        lists_all_ = false;
        obstacle_ = "the driver names processes by ids that this container does not have; run this on the host";
    }
    append(listed_, contexts);
}

std::vector<pid_t> GpuUsers::pids() const { return transformed(listed_, &GpuContext::pid); }

std::optional<GpuUse> GpuUsers::use_of(std::span<const pid_t> pids) const {
    std::map<DeviceId, std::uint64_t> held;
    const auto add = [&](const GpuContext& context) {
        held[context.device] = std::max(held[context.device], context.bytes);
    };
    bool is_whole = lists_all_;
    for (const auto& context : listed_)
        if (holds(pids, context.pid)) add(context);
    for (const pid_t pid : pids.first(reads_drm_ ? pids.size() : 0)) {
        const auto contexts = drm_contexts(node_, files_, pid);
        if (contexts) std::ranges::for_each(*contexts, add);
        is_whole = is_whole && (contexts || pid != pids[0]);
    }
    if (held.empty() && !is_whole) return std::nullopt;
    std::uint64_t most = 0;
    for (const auto& entry : held) most = std::max(most, entry.second);
    GpuUse use;
    for (const auto& [device, bytes] : held)
        (bytes > 0 && bytes < most_stray_bytes && bytes + bytes / 4 < most ? use.strays : use.devices)
            .push_back(device);
    return use;
}

}  // namespace tilebind
