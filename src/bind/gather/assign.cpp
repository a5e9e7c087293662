#include "gather/assign.hpp"

#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"
#include "decide/decide.hpp"
#include "decide/near_device.hpp"
#include "decide/peers.hpp"
#include "decide/trial.hpp"
#include "gather/farm.hpp"
#include "gather/meeting.hpp"
#include "gather/mps_keeper.hpp"
#include "gather/standing_back.hpp"
#include "gather/survey.hpp"
#include "node/device_names.hpp"
#include "observe/observe.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

Gathered gather(const Situation& situation, const Options& options) {
    const auto entry = entry_for_peers(situation, options);
    if (!entry) return {};
    if (const auto& exchange = situation.call().exchange) return {exchange(*entry)};
    return meet(situation.observation, *entry);
}

/// What a changed call would come to, if every rank made it. Nobody meets again.
Assignment decide_otherwise(const Node& node, Observation observation, const Call& changed,
                            const std::optional<FarmPart>& part, const Gathered& gathered) {
    observation.call = changed;
    auto& grant = observation.call.asked.request.grant;
    const bool was_inferred =
        gathered.entries.empty() && gathered.failure.empty() && observation.job.rank.local_size != 1;
    if (was_inferred && grant == GrantScope::automatic) grant = GrantScope::job;
    const auto situation = situation_of(node, observation);
    return decide(situation, layered_options(situation, part), gathered);
}

/// The variable that leads the program to its daemon, which is running by then.
Variables start_mps(const Observation& observation, const MpsService& service) {
    if (observation.call.purpose == Purpose::dry_run) return {};
    if (observation.call.purpose != Purpose::execute)
        refuse("--mps starts a daemon before the program does, so it needs `tilebind run --mps`");
    return {{mps_pipe_variable, join_mps(observation, service)}};
}

}  // namespace

Assignment assign(const Node& node, const Call& fronts_call) {
    const auto call = under_trial(fronts_call);
    if (call.asked.request.off) return unchanged(node, call);
    if (call.purpose == Purpose::execute && !cuda_cards(node).empty()) sweep_abandoned_mps(call.environment);
    Assignment assignment;
    try {
        const auto observation = observe(node, call);
        const auto situation = situation_of(node, observation);
        const auto held = situation.is_farm_task ? take_free_part(situation) : std::nullopt;
        const auto part = held ? std::optional(held->part) : std::nullopt;
        const auto options = layered_options(situation, part);
        const auto gathered = gather(situation, options);
        assignment = decide(situation, options, gathered);
        answer_survey(node, call, assignment, [&](const Call& changed) {
            return decide_otherwise(node, observation, changed, part, gathered);
        });
        if (held) assignment.part_lock = held->lock;
        if (assignment.mps) append(assignment.share.env, start_mps(observation, *assignment.mps));
    } catch (const Error& error) {
        return standing_back(node, call, error);
    }
    const bool is_applied_here = call.purpose == Purpose::execute || call.purpose == Purpose::bind_itself;
    const auto mismatch = is_applied_here ? other_machine_error(assignment) : std::nullopt;
    if (!mismatch) return assignment;
    if (call.asked.is_node_typed) throw Error(*mismatch);
    return standing_back(node, call, *mismatch);
}

Assignment assign_near(const Node& node, const Call& fronts_call, std::string_view device) {
    const auto call = under_trial(fronts_call);
    if (call.asked.request.off) return unchanged(node, call);
    const auto decide_for = [&](const Call& asking) {
        const auto observation = observe(node, asking);
        return decide_near(situation_of(node, observation), device);
    };
    auto assignment = decide_for(call);
    answer_survey(node, call, assignment, decide_for);
    return assignment;
}

Assignment assign(const Node& node, const Environment& environment, const Request& request, const Job& job) {
    if (!job.launch) refuse("the job was not found by this_job(); call that, with a RankOverride to name the rank");
    return assign(node, Call{.environment = environment,
                             .asked = options_of(request),
                             .purpose = Purpose::hand_over,
                             .job = job,
                             .program = {program_invocation_name}});
}

std::string describe(const Assignment& assignment) {
    const auto& [rank, share] = std::tie(assignment.rank, assignment.share);
    auto line = fmt::format("rank {} on {}", rank.world.value_or(rank.local), printable(host_name()));
    if (rank.local_size != rank_per_device) line += fmt::format(" (local {} of {})", rank.local, rank.local_size);
    line += fmt::format(": {}, CPUs {}{}", share.devices.empty() ? "no GPU" : joined_names(share.devices),
                        share.cpus.list(), share.keep_cpus ? " (kept)" : "");
    if (!share.memory.empty()) line += ", memory " + share.memory.list();
    if (!share.nics.empty()) line += printable(fmt::format(", NIC {}", fmt::join(share.nics, ",")));
    return fmt::format("{}; {}", line, describe_threads(share));
}

}  // namespace tilebind
