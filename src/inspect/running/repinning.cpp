#include "running/repinning.hpp"

#include "audit/inquiry.hpp"
#include "base/text.hpp"

namespace tilebind {
namespace {

/// The ranks as a plan would place them, with the GPUs that they have. Empty if those are not known.
std::vector<Placement> replanned(const Node& node, std::vector<Placement> ranks) try {
    const Inquiry inquiry(node, ranks);
    std::vector<Grant> grants;
    for (const auto& use : inquiry.uses) {
        if (use.leaves.empty() || use.undecided) return {};
        grants.push_back({use.leaves, node.allowed_cpus, {}, true});
    }
    Request request;
    request.nic = false;
    const auto shares = plan(node, {}, grants, request).ranks;
    for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i].cpus = shares.at(i).cpus;
    return ranks;
} catch (const Error&) {
    return {};
}

}  // namespace

void fix_by_taskset(RunningLaunch& launch, bool confined) {
    auto& verdict = launch.verdict;
    const auto is_of_cpus = [](const Finding& one) {
        return is_among(one.kind, {"far_device", "split_rank", "shared_cores", "reserved_core"});
    };
    if (std::ranges::none_of(verdict.findings, is_of_cpus) || verdict.missing_ranks > 0) return;
    auto node = verdict.sample_node;
    if (confined) node.allowed_cpus &= union_of(verdict.sample_placements, &Placement::cpus);
    const auto moved = replanned(node, verdict.sample_placements);
    if (moved.empty()) return;
    std::string line;
    for (std::size_t i = 0; i < moved.size(); ++i)
        for (const pid_t pid :
             moved[i].cpus != verdict.sample_placements[i].cpus ? launch.workers[i].pids() : std::vector<pid_t>{})
            line += fmt::format("{}taskset -apc {} {}", line.empty() ? "" : "; ", moved[i].cpus.list(), pid);
    const auto left = audit(verdict.sample_node, moved).findings;
    for (auto& finding : verdict.findings)
        if (is_of_cpus(finding) && !holds(left, finding.kind, &Finding::kind))
            finding.fix = line + "  # Next time, launch with tilebind run.";
}

}  // namespace tilebind
