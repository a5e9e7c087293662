#include "base/text.hpp"
#include "node/device_names.hpp"
#include "probe/kernel.hpp"
#include "tilebind/launch.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr const char* bound_mark = "TILEBIND_BOUND";

constexpr const char* defaults_mark = "TILEBIND_DEFAULTS";

/// Without what an outer tilebind set, which was meant for a larger share and is not the user's choice.
Environment without_outer_defaults(Environment environment) {
    const std::string defaults(environment.get(defaults_mark).value_or(""));
    for (const auto entry : split(defaults, ' ')) {
        const std::string name(entry.substr(0, entry.find('=')));
        if (name != entry && environment.get(name) == entry.substr(name.size() + 1)) environment.unset(name);
    }
    return environment;
}

std::string mark_of(const Rank& rank) {
    return fmt::format("{}:{}/{}", rank.launcher.empty() ? "none" : without(rank.launcher, " "), rank.local,
                       rank.local_size);
}

void note_kept_cpus(const Node& node, Assignment& assignment) {
    auto& share = assignment.share;
    share.cpus = affinity_of(0).value_or(share.cpus);
    const auto near = [&](DeviceId device) {
        return node.sockets(node.card(device).cpus).intersects(node.sockets(share.cpus));
    };
    if (node.is_this_machine && !share.devices.empty() &&
        std::none_of(share.devices.begin(), share.devices.end(), near))
        assignment.notes.push_back(fmt::format("rank {} keeps CPUs {}, which are far from {}; drop --keep-cpus",
                                               share.rank, share.cpus.list(), joined_names(share.devices)));
}

void keep_standing_share(const Node& node, const Environment& environment, Share& share) {
    share.devices =
        parse_device_names(node, environment.get(variable::assigned_devices).value_or("")).value_or(share.devices);
    share.cpus = affinity_of(0).value_or(share.cpus);
    share.nic = environment.get(variable::assigned_nic).value_or("");
    std::erase_if(share.env, [&](const auto& entry) { return !environment.has(entry.first); });
    for (auto& [name, value] : share.env) value = *environment.get(name);
}

}  // namespace

Assignment assign(Node node, const Environment& environment, Request request, const Job& job) {
    // A rank that an outer tilebind has bound already has its share, and must not divide it by the rank count again.
    const bool bound = environment.get(bound_mark) == mark_of(job.rank);
    const int rank = bound ? 0 : job.rank.local;
    request.ranks = bound ? 1 : job.rank.local_size;
    if (node.is_this_machine) node.allowed_cpus &= bound ? affinity_of(0).value_or(job.cpus) : job.cpus;
    auto plain = Request{};
    plain.nic = request.nic;
    const bool asks_nothing_new = bound && request == plain;

    auto planned = plan(node, without_outer_defaults(environment), request);
    if (rank >= count_of(planned.ranks))
        refuse("local rank {} is past the {}, and {} does not tell how many ranks this node has; pass --ranks N", rank,
               counted(planned.ranks.size(), "device"), job.rank.launcher);
    if (request.ranks == rank_per_device)
        planned.notes.push_back(
            fmt::format("{} does not tell how many ranks this node has, so the plan is for {}, one a device; "
                        "pass --ranks N to give fewer ranks more cores",
                        job.rank.launcher, planned.ranks.size()));
    Assignment assignment{job.rank, std::move(planned.ranks[rank]), {}};
    assignment.share.rank = job.rank.local;
    if (job.rank.local == 0 && !bound) assignment.notes = std::move(planned.notes);
    if (asks_nothing_new) keep_standing_share(node, environment, assignment.share);
    if (request.keep_cpus) note_kept_cpus(node, assignment);
    return assignment;
}

Variables exported_variables(const Assignment& assignment) {
    auto variables = assignment.share.env;
    std::vector<std::string> defaults;
    for (const auto& [name, value] : variables)
        if (holds(assignment.share.defaults, name)) defaults.push_back(fmt::format("{}={}", name, value));
    variables.emplace_back(defaults_mark, fmt::format("{}", fmt::join(defaults, " ")));
    variables.emplace_back(bound_mark, mark_of(assignment.rank));
    return variables;
}

}  // namespace tilebind
