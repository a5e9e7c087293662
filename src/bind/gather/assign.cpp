#include "gather/assign.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "decide/decide.hpp"
#include "gather/farm.hpp"
#include "gather/meeting.hpp"
#include "gather/mps_keeper.hpp"
#include "gather/standing_back.hpp"
#include "node/device_names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {

Assignment assign(const Node& node, Observation observation, const GatherOptions& options) {
    observation.has_communicator = static_cast<bool>(options.exchange);
    if (!cuda_cards(node).empty()) observation.mps = find_mps_daemon(observation.environment);
    const auto lock = observation.asked.request.any_part ? take_free_slot(node, observation, options) : nullptr;
    Gathered gathered;
    if (const auto entry = entry_for_peers(node, observation))
        gathered = options.exchange ? Gathered{options.exchange(*entry)} : meet(observation, *entry, options.dry_run);
    auto assignment = decide(node, observation, gathered);
    assignment.part_lock = lock;
    if (assignment.mps && !options.starts_mps)
        refuse("--mps starts a daemon before the program does, so it needs `tilebind run --mps`");
    if (assignment.mps && !options.dry_run)
        assignment.share.env.emplace_back(mps_pipe_variable, join_mps(observation, *assignment.mps));
    return assignment;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): released.
Assignment assign(Node node, const Environment& environment, Request request, const Job& job) {
    const auto asked = with_sources(request, environment);
    return assign_or_stand_back({.node = node, .environment = environment, .asked = asked, .dry_run = true},
                                [&] { return assign(node, observe(environment, job, asked), {}); });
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
