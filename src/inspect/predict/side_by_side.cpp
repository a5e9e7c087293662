#include "predict/side_by_side.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "predict/read_launch.hpp"

namespace tilebind {
namespace {

/// `held` are the GPUs that count as idle if no member uses them.
void judge_together(const Node& node, const std::vector<LineVerdict*>& members, const std::vector<DeviceId>& held) {
    std::vector<Placement> placements;
    std::set<DeviceId> used;
    bool share_a_gpu = false;
    std::set<int> lines;
    for (auto* member : members) {
        auto& placement = placements.emplace_back(member->sample_placements.at(0));
        placement.rank = count_of(placements) - 1;
        for (const auto gpu : placement.job_devices) {
            share_a_gpu = share_a_gpu || used.contains(gpu);
            used.insert(gpu);
        }
        lines.insert(member->line);
        member->is_in_another = member != members[0];
    }
    used.insert(held.begin(), held.end());
    for (auto& placement : placements) placement.job_devices.assign(used.begin(), used.end());
    auto& verdict = *members[0];
    const auto alone = audit(node, verdict.sample_placements);
    const auto together = audit(node, placements);
    std::erase_if(verdict.notes, [&](const std::string& note) { return holds(alone.notes, note); });
    append(verdict.notes, together.notes);
    verdict.findings = verdict.sample_findings = together.findings;
    verdict.ranks = count_of(placements);
    verdict.sample_placements = std::move(placements);
    verdict.notes.push_back(fmt::format("the programs of line {} run side by side, and are judged as {} ranks",
                                        fmt::join(lines, ", "), verdict.ranks));
    // Each `tilebind run` would take the cores of that GPU for its own.
    if (share_a_gpu) verdict.better.clear();
    if (lines.size() > 1 && !verdict.better.empty())
        verdict.notes.emplace_back("each of those lines needs the same change");
}

std::vector<DeviceId> gpus_of(const Node& node, const BatchJob& job) {
    if (job.scheduler == BatchJob::Scheduler::none) return {};
    return job.gpus.empty() ? node.working_leaves() : job.leaves(node);
}

}  // namespace

void judge_side_by_side(const Node& node, const std::vector<FoundLaunch>& launches, std::span<LineVerdict> verdicts) {
    std::map<int, int> programs_of_job;
    for (const auto& launch : launches) ++programs_of_job[launch.command.background_job];
    std::map<int, std::vector<LineVerdict*>> groups;
    for (std::size_t at = 0; at < launches.size(); ++at) {
        const auto& command = launches[at].command;
        auto& verdict = verdicts[at];
        // The programs of one background job run in turn, and a launcher may send its ranks to another node.
        if (command.background_job > 0 && programs_of_job[command.background_job] == 1 &&
            verdict.launcher == no_launcher.title && verdict.ranks == 1 && verdict.not_judged.empty())
            groups[command.stretch].push_back(&verdict);
    }
    for (const auto& [stretch, members] : groups) {
        if (members.size() < 2) continue;
        // Any other program of the script may use the rest of the job's GPUs.
        const bool is_whole_job = members.size() == launches.size();
        judge_together(node, members, is_whole_job ? gpus_of(node, *launches[0].job) : std::vector<DeviceId>{});
    }
}

}  // namespace tilebind
