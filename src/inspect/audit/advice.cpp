#include "audit/advice.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "apply/binding.hpp"
#include "audit/placement.hpp"
#include "base/checksum.hpp"
#include "base/text.hpp"
#include "probe/common_folder.hpp"
#include "tilebind/audit.hpp"

namespace tilebind {
namespace {

std::string own_report(Node node, const Observation& observation) {
    const auto& [environment, job] = std::tie(observation.call.environment, observation.job);
    const auto memory = memory_binding();
    // The task is judged on what its job holds.
    node.allowed_cpus = (job.cpus | job.launch->pinned) & node.cpus();
    Report report{observation.host, getpid(),
                  job.rank.world,   {},
                  job.rank.local,   job.rank.local_size,
                  memory.mode,      placement_under(node, environment)};
    auto& placement = report.placement;
    placement.cpus = job.launch->pinned;
    placement.bound_memory = memory.nodes;
    placement.nic = named_nics(node, environment, job.rank.local);
    placement.job_devices = placement.visible.value_or(std::vector<DeviceId>{});
    return report_line(node, report) + '\n';
}

/// Every task's report, for the one task that finds them complete and removes the file.
std::string pooled_reports(const Observation& observation, const std::string& own) {
    const auto& job = observation.job;
    if (job.rank.local_size == 1) return own;
    const auto folder = common_folder(observation.call.environment, true);
    // Meetings sweep up old files with such a name.
    const auto name = fmt::format("meeting-advice-{:016x}", checksum(job.launch->name()));
    const auto file = open_in(folder.descriptor, name, O_RDWR | O_APPEND | O_CREAT);
    if (!is_private(file, S_IFREG) || !append_within_limit(file, own)) return "";
    lseek(file.get(), 0, SEEK_SET);
    auto all = read_all(file).value_or("");
    if (std::ranges::count(all, '\n') < job.rank.local_size) return "";
    // Several tasks may find it complete, and only one can remove it.
    const bool is_last = unlinkat(folder.descriptor.get(), name.c_str(), 0) == 0;
    return is_last ? all : "";
}

/// Whether the job holds no core beside some of these GPUs, so that no binding can help.
bool lacks_near_cores(const Node& node, const std::vector<DeviceId>& devices) {
    return std::ranges::any_of(devices, [&](DeviceId device) {
        return node.distance(node.allowed_cpus, node.card(device).cpus) > same_numa_distance;
    });
}

}  // namespace

std::optional<std::string> advice_for(Node node, const Observation& observation, const Scheduler& scheduler) {
    // A model of another machine says nothing of these CPUs.
    if (!node.cpus().contains(observation.job.launch->pinned)) return std::nullopt;
    const auto reports = pooled_reports(observation, own_report(std::move(node), observation));
    if (reports.empty()) return std::nullopt;
    JobAudit job;
    for (const auto line : split_nonempty(reports, '\n')) job.read_line(line);
    const auto verdict = job.finish();
    // The worst first. Hidden peers are the site's choice, and no fault of a step.
    for (const auto kind : Names{"far_device", "shared_device", "shared_cores", "split_rank", "too_many_threads",
                                 "far_memory", "far_nic"})
        for (const auto& finding : verdict.sample_findings) {
            if (finding.kind != kind) continue;
            const bool is_jobs_fault = kind == "far_device" && lacks_near_cores(verdict.sample_node, finding.devices);
            return fmt::format(
                "{}; {}", finding.message,
                is_jobs_fault ? std::string(scheduler.near_cores_advice) : in_plugin_syntax(scheduler, finding.fix));
        }
    return std::nullopt;
}

}  // namespace tilebind
