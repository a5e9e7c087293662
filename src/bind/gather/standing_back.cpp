#include "gather/standing_back.hpp"

#include "base/text.hpp"
#include "gather/survey.hpp"
#include "launchers/rank.hpp"
#include "plan/threads.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

/// As far as the variables tell. Where they give no local rank, the job-wide one picks who prints the note.
Rank best_known_rank(const Call& call) try { return detect_rank(call.environment, call.given); } catch (const Error&) {
    if (call.given.local || call.given.local_size) throw;
    const auto [world, world_size] = world_rank_and_size(call.environment);
    const auto launchers = launchers_in(call.environment);
    const auto local = launchers.empty() ? std::nullopt : number_from(call.environment, launchers[0]->rank.local);
    return {"", local.value_or(world.value_or(0)), rank_per_device, world, world_size};
}

}  // namespace

Assignment unchanged(const Node& node, const Call& call) {
    Assignment assignment{best_known_rank(call), {}, {}};
    assignment.changes_nothing = true;
    auto& share = assignment.share;
    share.rank = assignment.rank.local;
    share.cpus = affinity_of(0).value_or(CpuSet{});
    share.keep_cpus = true;
    count_inherited_threads(call.environment, share);
    if (const auto seen = view(node, call.environment); seen.devices_known)
        for (const auto& device : seen.devices)
            if (device.id) share.devices.push_back(*device.id);
    answer_survey(node, call, assignment);
    return assignment;
}

std::string note_on_standing_back(const Options& asked, const Error& error) {
    if (asked.request.strict || asked.has_typed_change(affects::anything)) throw Error(error);
    return fmt::format("nothing is bound: {}", error.what());
}

Assignment standing_back(const Node& node, const Call& call, const Error& error) {
    if (!call.may_stand_back) throw Error(error);
    const auto note = note_on_standing_back(call.asked, error);
    auto assignment = unchanged(node, call);
    if (assignment.rank.local == 0) assignment.notes.push_back(note);
    return assignment;
}

std::optional<Error> other_machine_error(const Assignment& assignment) {
    const auto& share = assignment.share;
    const auto& job = assignment.job_cpus;
    if (!job || share.keep_cpus || assignment.is_in_force || job->contains(share.cpus)) return std::nullopt;
    return Error(ErrorKind::failed,
                 fmt::format("--node describes another machine: it cannot bind to CPUs {}, as this job has {}; "
                             "add --dry-run or --keep-cpus",
                             share.cpus.list(), job->list()));
}

}  // namespace tilebind
