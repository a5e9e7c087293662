#include <unistd.h>

#include "apply/binding.hpp"
#include "audit/placement.hpp"
#include "base/files.hpp"
#include "cli/commands.hpp"
#include "launchers/rank.hpp"
#include "probe/kernel.hpp"
#include "tilebind/audit.hpp"
#include "tilebind/error.hpp"

namespace tilebind::cli {

Outcome report_command(const Invocation& invocation) {
    const auto& environment = invocation.environment;
    const auto node = invocation.node();
    const auto memory = memory_binding();
    const auto given = invocation.rank_override();
    Report report{host_name(), getpid(),         {},          {},
                  given.local, given.local_size, memory.mode, placement_under(node, environment)};
    report.placement.cpus = affinity_of(0).value_or(CpuSet{});
    report.placement.bound_memory = memory.nodes;
    try {
        const auto rank = this_job(environment, given).rank;
        report.rank = rank.world;
        report.size = rank.world_size;
        if (!rank.launcher.empty() || given.local) report.local_rank = rank.local;
        if (report.local_rank && rank.local_size != rank_per_device) report.local_size = rank.local_size;
    } catch (const Error&) {
        // An audit needs no local rank, so any launcher will do.
        std::tie(report.rank, report.size) = world_rank_and_size(environment);
    }
    report.placement.nic = named_nics(node, environment, report.local_rank);
    return {report_line(node, report) + '\n'};
}

}  // namespace tilebind::cli
