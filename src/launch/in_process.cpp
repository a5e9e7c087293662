// Binding from inside the program, where no exec follows.
#include <link.h>
#include <unistd.h>

#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tilebind/filter.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/probe.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

void apply_to_this_process(const Assignment& assignment) {
    apply_binding(assignment);
    for (const auto& [name, value] : exported_variables(assignment)) setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace

// A runtime that has started has loaded its vendor's driver library or opened the driver's device file.
std::optional<std::string> started_runtime() {
    std::optional<std::string> started;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* result) {
            const std::string_view path = library->dlpi_name;
            for (const char* driver : {"/libze_intel_gpu", "/libigdrcl"})
                if (path.find(driver) != std::string_view::npos)
                    *static_cast<std::optional<std::string>*>(result) = "Intel's GPU driver";
            return 0;
        },
        &started);
    for (const int descriptor : numbered_entries("/proc/self/fd", "")) {
        std::array<char, 32> target{};
        const auto length = readlink(fmt::format("/proc/self/fd/{}", descriptor).c_str(), target.data(), target.size());
        const std::string_view path(target.data(), std::max<ssize_t>(length, 0));
        // NVML opens the other NVIDIA files too, and reads no mask.
        if (path == "/dev/nvidia-uvm") started = "CUDA";
        if (path == "/dev/kfd") started = "ROCm";
    }
    return started;
}

Assignment bind(const Request& request, RankOverride given, std::string_view node_source) {
    const auto environment = Environment::current();
    auto assignment = assign(load_node(node_source, environment), environment, request, this_job(environment, given));
    const auto changes_view = [&](const auto& entry) {
        return holds(variable::read_by_runtimes, entry.first) && environment.get(entry.first) != entry.second;
    };
    const auto& variables = assignment.share.env;
    if (const auto runtime = started_runtime();
        runtime && std::any_of(variables.begin(), variables.end(), changes_view))
        fail(ErrorKind::failed,
             "{} has started in this process and has read its mask already, so a binding would not reach it; "
             "bind before the first use of a GPU, or launch with `tilebind run`",
             *runtime);
    apply_to_this_process(assignment);
    return assignment;
}

Assignment bind_without_mask(Request request, RankOverride given, std::string_view node_source) {
    const auto environment = Environment::current();
    const auto node = load_node(node_source, environment);
    request.nic = false;  // The network is up already.
    auto assignment = assign(node, environment, request, this_job(environment, given));
    auto& share = assignment.share;
    std::erase_if(share.env, [](const auto& entry) {
        return holds(variable::read_by_runtimes, entry.first) || entry.first == variable::assigned_indices;
    });

    const auto seen = view(node, environment);
    std::vector<int> indices;
    for (const auto id : share.devices) {
        const auto* device = find_device(seen, id);
        if (device == nullptr)
            refuse("{} does not show as a device here, and no mask can be changed any more; launch with `tilebind run`",
                   id.name());
        if (device->position >= 0) indices.push_back(position_in_devices(seen, *device, mask_of(device->backend)));
    }
    // Sub-devices and composite devices have no index.
    if (!indices.empty() && indices.size() == share.devices.size())
        share.env.emplace_back(variable::assigned_indices, fmt::format("{}", fmt::join(indices, ",")));
    apply_to_this_process(assignment);
    return assignment;
}

}  // namespace tilebind
