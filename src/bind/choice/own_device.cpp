#include "choice/own_device.hpp"

#include "base/text.hpp"
#include "decide/job.hpp"
#include "decide/marks.hpp"
#include "node/device_names.hpp"
#include "observe/observe.hpp"
#include "plan/defaults.hpp"
#include "tilebind/choice.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// The first device that lies in `wanted` or holds it; -1 if none does.
int index_over(const std::vector<Device>& devices, DeviceId wanted) {
    const auto* found = first_where(devices, [&](const Device& device) {
        return device.id && (wanted.contains(*device.id) || device.id->contains(wanted));
    });
    return found != nullptr ? static_cast<int>(found - devices.data()) : -1;
}

/// A process's ancestors tell nested launchers apart. Of any other environment only the variables are known.
Job job_in(const Scene& scene) {
    const auto& environment = scene.environment;
    return environment.is_this_process() ? observe_job(environment, {}, Moment::after_start)
                                         : Job{detect_rank(environment), scene.node.allowed_cpus, nullptr};
}

/// A binding outside the launch, as of torchrun or of a job's script, is that of all its ranks.
bool is_bound_itself(const Scene& scene) try {
    const auto& environment = scene.environment;
    if (!environment.is_this_process() || !is_under_a_binding(environment)) return true;
    const auto job = job_in(scene);
    return job.rank.local_size == 1 || is_bound_already(environment, job.launch->id);
} catch (const Error&) {
    return true;
}

/// Every rank must come to the same plan by itself, so CPUs that may be this rank's alone do not count.
Plan plan_of_all(const Scene& scene, const Job& job) {
    auto node = scene.node;
    if (job.launch && node.is_this_machine && has_common_cpus(node, scene.environment, job))
        node.keep_to(node.allowed_cpus & job.cpus);
    auto asked = options_of(Settings(scene.environment));
    asked.request.ranks = job.rank.local_size;
    return plan_with_defaults(asked, scene.environment,
                              [&](const Request& request) { return plan(node, scene.environment, request); });
}

/// Empty where there is no plan, or it is for devices that this runtime does not show.
std::optional<Share> planned_share(const Scene& scene, const Job& job, const std::vector<Device>& devices) try {
    const auto shares = plan_of_all(scene, job).ranks;
    const auto has_gpu = [](const Share& share) { return !share.devices.empty(); };
    const auto is_elsewhere = [&](const Share& share) {
        return has_gpu(share) && index_over(devices, share.devices.front()) < 0;
    };
    if (std::ranges::none_of(shares, has_gpu) || std::ranges::any_of(shares, is_elsewhere)) return std::nullopt;
    return shares[job.rank.local % shares.size()];
} catch (const Error&) {
    return std::nullopt;
}

Job known_job(const Scene& scene, std::size_t devices) try { return job_in(scene); } catch (const Error& error) {
    fail(ErrorKind::not_found, "any of the {} would be a guess, so set one or bind by communicator: {}",
         counted(devices, "device"), error.what());
}

[[noreturn]] void has_no_gpu(int rank) {
    fail(ErrorKind::not_found, "rank {} has no GPU; use the CPU there, or give the rank one", rank);
}

int unbound_index(const Scene& scene, const std::vector<Device>& devices, DeviceType type) {
    if (devices.size() == 1) return 0;
    const auto job = known_job(scene, devices.size());
    const auto share = type == DeviceType::gpu ? planned_share(scene, job, devices) : std::nullopt;
    if (!share) return job.rank.local % count_of(devices);
    if (share->devices.empty()) has_no_gpu(job.rank.local);
    return index_over(devices, share->devices.front());
}

}  // namespace

const Device& device_of(const LiveView& seen, const Share& share) {
    if (share.devices.empty()) has_no_gpu(share.rank);
    const auto first = share.devices.front();
    const auto* device = find_device(seen.view, first);
    return device != nullptr ? *device : shown_device(seen.node, seen.view, first.without_slice().name());
}

std::vector<DeviceId> bound_devices(const Scene& scene) {
    const auto names = scene.environment.get(variable::assigned_devices).value_or("");
    return parse_device_names(scene.node, names).value_or(std::vector<DeviceId>{});
}

int own_index(const Scene& scene, const std::vector<Device>& devices, DeviceType type) {
    if (devices.empty())
        fail(ErrorKind::not_found, "there is no {} device to choose; `tilebind ls --live` shows what the runtime has",
             name_of(type));
    const auto names = scene.environment.get(variable::assigned_devices).value_or("");
    if (type != DeviceType::gpu || names.empty() || !is_bound_itself(scene)) return unbound_index(scene, devices, type);
    const auto bound = bound_devices(scene);
    const int index = bound.empty() ? -1 : index_over(devices, bound.front());
    if (index < 0)
        fail(ErrorKind::not_found,
             "{}={} is not among the {} here; unset it, or set TILEBIND_NODE to the node that it was planned for",
             variable::assigned_devices, shown(names), counted(devices.size(), "device"));
    return index;
}

}  // namespace tilebind
