#include "predict/side_by_side.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "predict/read_launch.hpp"

namespace tilebind {
namespace {

std::vector<DeviceId> gpus_of(const Node& node, const BatchJob& job) {
    if (job.scheduler == BatchJob::Scheduler::none) return {};
    return job.gpus.empty() ? node.working_leaves() : job.leaves(node);
}

/// A launcher may send its ranks to another node.
bool is_one_local_rank(const Judgement* launch) {
    return launch != nullptr && launch->line().dialect == &no_launcher && launch->prediction.placements.size() == 1 &&
           launch->verdict.not_judged.empty();
}

/// Empty if they are not known.
std::optional<std::set<DeviceId>> gpus_seen_by(const Judgement* launch) {
    if (launch == nullptr) return std::nullopt;
    std::set<DeviceId> seen;
    for (const auto& rank : launch->prediction.placements) {
        if (!rank.visible) return std::nullopt;
        seen.insert(rank.visible->begin(), rank.visible->end());
    }
    return seen;
}

}  // namespace

LaunchGroup group_of(const Node& node, std::vector<JudgedLaunch> members, std::vector<DeviceId> held) {
    LaunchGroup group{std::move(members), std::move(held), {}, {}};
    const auto& first = group.members.front();
    if (first.judgement == nullptr) {
        group.verdict = {{}, {first.error}, {fmt::format("the launch in line {}", first.found->command.line)}};
    } else if (group.members.size() == 1) {
        group.placements = first.judgement->prediction.placements;
        group.verdict = first.judgement->verdict;
    } else {
        auto used = group.held;
        std::set<int> lines;
        for (const auto& member : group.members) {
            auto& placement = group.placements.emplace_back(member.judgement->prediction.placements.at(0));
            placement.rank = count_of(group.placements) - 1;
            append(used, placement.job_devices);
            lines.insert(member.found->command.line);
        }
        sort_unique(used);
        for (auto& placement : group.placements) placement.job_devices = used;
        group.verdict = verdict_on(node, *first.judgement, first.found, group.placements);
        if (!group.verdict.findings.empty())
            group.verdict.notes.push_back(
                fmt::format("the programs of line {} run side by side, and are judged as {} ranks",
                            fmt::join(lines, ", "), group.members.size()));
    }
    return group;
}

std::vector<LaunchGroup> grouped(const Node& node, const std::vector<JudgedLaunch>& launches) {
    std::map<int, int> programs_of_job;
    for (const auto& launch : launches) ++programs_of_job[launch.found->command.background_job];
    std::vector<std::vector<JudgedLaunch>> lists;
    std::map<int, std::size_t> list_of_stretch;
    for (const auto& launch : launches) {
        const auto& command = launch.found->command;
        // The programs of one background job run in turn.
        const bool is_beside = command.background_job > 0 && programs_of_job[command.background_job] == 1 &&
                               is_one_local_rank(launch.judgement);
        const auto list =
            is_beside ? list_of_stretch.try_emplace(command.stretch, lists.size()).first->second : lists.size();
        if (list == lists.size()) lists.emplace_back();
        lists[list].push_back(launch);
    }
    return transformed(lists, [&](const std::vector<JudgedLaunch>& members) {
        // Any other program of the script may use the rest of the job's GPUs.
        const bool is_whole_job = members.size() == launches.size();
        return group_of(node, members, is_whole_job ? gpus_of(node, *members[0].found->job) : std::vector<DeviceId>{});
    });
}

bool has_neighbour_on_its_gpus(const JudgedLaunch& launch, const std::vector<JudgedLaunch>& all) {
    const auto& command = launch.found->command;
    if (!command.in_background) return false;
    const auto own = gpus_seen_by(launch.judgement);
    // A loop of unknown length starts neighbours that are not known.
    if (!own || command.background_job == 0) return true;
    return std::ranges::any_of(all, [&](const JudgedLaunch& other) {
        if (other.found == launch.found || other.found->command.stretch != command.stretch) return false;
        const auto seen = gpus_seen_by(other.judgement);
        return !seen || std::ranges::find_first_of(*seen, *own) != seen->end();
    });
}

}  // namespace tilebind
