#include "gather/standing_back.hpp"

#include "base/text.hpp"
#include "launchers/rank.hpp"
#include "plan/threads.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

/// As far as the variables tell. Where they give no local rank, the job-wide one picks who prints the note.
Rank best_known_rank(const Attempt& attempt) try {
    return detect_rank(attempt.environment, attempt.given);
} catch (const Error&) {
    if (attempt.given.local || attempt.given.local_size) throw;
    const auto [world, world_size] = world_rank_and_size(attempt.environment);
    const auto launchers = launchers_in(attempt.environment);
    const auto local = launchers.empty() ? std::nullopt : number_from(attempt.environment, launchers[0]->rank.local);
    return {"", local.value_or(world.value_or(0)), rank_per_device, world, world_size};
}

}  // namespace

Assignment unchanged(const Attempt& attempt) {
    Assignment assignment{best_known_rank(attempt), {}, {}};
    assignment.changes_nothing = true;
    auto& share = assignment.share;
    share.rank = assignment.rank.local;
    share.cpus = affinity_of(0).value_or(CpuSet{});
    share.keep_cpus = true;
    count_inherited_threads(attempt.environment, share);
    if (const auto seen = view(attempt.node, attempt.environment); seen.devices_known)
        for (const auto& device : seen.devices)
            if (device.id) share.devices.push_back(*device.id);
    return assignment;
}

std::string note_on_standing_back(const SourcedRequest& asked, const Error& error) {
    constexpr unsigned anything = ~0U;
    if (asked.request.strict || asked.has_typed_change(anything)) throw error;
    return fmt::format("nothing is bound: {}", error.what());
}

Assignment assign_or_stand_back(const Attempt& attempt, const std::function<Assignment()>& assign) {
    const auto& asked = attempt.asked;
    if (asked.request.off) return unchanged(attempt);
    bool is_nodes_fault = false;
    try {
        auto assignment = assign();
        is_nodes_fault = true;
        if (!attempt.dry_run) require_same_machine(assignment);
        return assignment;
    } catch (const Error& error) {
        if (is_nodes_fault && asked.is_node_typed) throw;
        const auto note = note_on_standing_back(asked, error);
        auto assignment = unchanged(attempt);
        if (assignment.rank.local == 0) assignment.notes.push_back(note);
        return assignment;
    }
}

void require_same_machine(const Assignment& assignment) {
    const auto& [share, job] = std::tie(assignment.share, assignment.job_cpus);
    if (!job || share.keep_cpus || assignment.is_standing || job->contains(share.cpus)) return;
    fail(
        ErrorKind::failed,
        "--node describes another machine: it cannot bind to CPUs {}, as this job has {}; add --dry-run or --keep-cpus",
        share.cpus.list(), job->list());
}

}  // namespace tilebind
