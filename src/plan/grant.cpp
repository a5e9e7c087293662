#include "plan/grant.hpp"

#include <numeric>

#include "base/text.hpp"
#include "node/max_series.hpp"
#include "plan/parts.hpp"
#include "plan/seating.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

void require_present(const Node& node, const CpuSet& cpus, std::string_view option) {
    if (cpus.empty() || node.allowed_cpus.contains(cpus)) return;
    if (const auto absent = cpus - node.cpus(); !absent.empty())
        refuse("{} {} names CPU {}, which this node lacks; it has {}", option, cpus.list(), absent.list(),
               node.cpus().list());
}

CpuSet listed_cpus(const Node& node, const CpuSet& wanted, std::string_view option, Notes& notes) {
    require_present(node, wanted, option);
    if (!wanted.intersects(node.allowed_cpus))
        refuse("{} {} is outside this job's CPUs; choose among {}", option, wanted.list(), node.allowed_cpus.list());
    if (const auto outside = wanted - node.allowed_cpus; !outside.empty())
        notes.push_back(
            fmt::format("{} names CPU {}, which this job may not use and no rank gets", option, outside.list()));
    return wanted;
}

/// The job's CPUs and its workers', as a group without ranks or devices.
Group cpus_in_play(const Node& node, const Request& request, Notes& notes) {
    require_present(node, request.reserve, "--reserve");
    const auto unreserved = node.allowed_cpus - node.whole_cores(request.reserve);
    Group job{{}, {}, unreserved};
    if (request.cpus) job.cpus &= listed_cpus(node, *request.cpus, "--cpus", notes);
    if (request.ccl_cpus) {
        job.worker_cpus = unreserved & listed_cpus(node, *request.ccl_cpus, "--ccl-cpus", notes);
        job.cpus -= node.whole_cores(job.worker_cpus);
    }
    if (job.cpus.empty())
        refuse("no CPU of {} is left after --reserve {} and --ccl-cpus {}; reserve fewer",
               request.cpus.value_or(node.allowed_cpus).list(), shown(request.reserve.list()),
               shown(job.worker_cpus.list()));
    return job;
}

int slices_for(const View& inherited, const Request& request, int ranks, int tiles) {
    if (request.slices) return *request.slices;
    if (const auto slices = slices_by_card(inherited); !slices.empty()) return slices.begin()->second;
    const auto wanted = 1LL * request.parts * ranks * std::max(1, request.gpus_per_rank.value_or(1));
    return wanted > 0 && wanted <= 2 * tiles ? 2 : max_slices_per_tile;
}

/// Gives a group the devices that the request makes of `leaves`, and keeps it to the job's part of the node.
Group with_devices(const Node& node, const View& inherited, const Request& request, Group group,
                   const std::vector<DeviceId>& leaves, int ranks, Notes& notes) {
    group.singles = leaves.empty() ? std::vector{Bundle{{}, {}, group.cpus}}
                                   : single_bundles(node, leaves, request.per.value_or(Per::tile));
    if (request.per == Per::slice && group.has_gpus()) {
        group.slices = slices_for(inherited, request, ranks, count_of(group.singles));
        group.singles = slice_bundles(node, group.singles, group.slices);
    }
    if (request.parts == 1) return group;
    auto part = own_part(node, group.singles, group.cpus, group.worker_cpus, request);
    if (part.shares_cores)
        notes.push_back(fmt::format("there are too few cores for {} jobs, so some share one", request.parts));
    group.singles = std::move(part.bundles);
    group.cpus = std::move(part.cpus);
    group.worker_cpus = std::move(part.worker_cpus);
    return group;
}

void note_fenced_peers(const Node& node, const std::vector<DeviceId>& leaves, Notes& notes) {
    const auto fenced = [](const Card& card) {
        return card.access == Access::denied && card.obstacle == Obstacle::cgroup;
    };
    if (!leaves.empty() && leaves.front().card == leaves.back().card &&
        std::any_of(node.cards.begin(), node.cards.end(), fenced))
        notes.emplace_back(
            "this rank's cgroup opens one GPU only. If other ranks hold others, they are unreachable and GPU "
            "transfers between ranks fail; with Slurm, use --gpu-bind=none and let tilebind choose");
}

}  // namespace

std::vector<DeviceId> leaves_in_play(const Node& node, const Environment& environment, const View& inherited,
                                     const Request& request, Notes& notes) {
    if (node.working_leaves().empty()) {
        const auto cause = why_no_device(node, view(node, {}));
        if (request.per || request.gpus || request.gpus_per_rank)
            refuse("GPUs were asked for, but {}; drop --per, --gpus and --gpus-per-rank to bind cores alone", cause);
        notes.push_back(cause + "; binding cores only");
        return {};
    }
    require_parsed(inherited);
    if (inherited.devices.empty()) refuse("{}", why_no_device(node, inherited));
    if (!inherited.devices_known) refuse("the job's GPUs cannot be known: {}", findings_in_words(inherited));
    notes.insert(notes.end(), inherited.notes.begin(), inherited.notes.end());
    for (const auto& finding : inherited.findings)
        if (finding.kind != "order_unknown") notes.push_back(finding.text());
    return requested_leaves(node, environment, inherited, request);
}

Layout common_grant(const Node& node, const Environment& environment, const View& inherited, const Request& request) {
    Layout layout;
    auto group = cpus_in_play(node, request, layout.notes);
    const auto leaves = leaves_in_play(node, environment, inherited, request, layout.notes);
    group = with_devices(node, inherited, request, std::move(group), leaves, request.ranks, layout.notes);
    if (request.ranks == rank_per_device && !group.has_gpus())
        refuse("the number of ranks on this node is unknown, and there is no GPU to count; give it, as in -n 2");
    group.ranks.resize(request.ranks == rank_per_device ? choices_of(node, group, request).size() : request.ranks);
    std::iota(group.ranks.begin(), group.ranks.end(), 0);
    if (group.ranks.size() > 1) note_fenced_peers(node, leaves, layout.notes);
    layout.groups.push_back(std::move(group));
    return layout;
}

}  // namespace tilebind
