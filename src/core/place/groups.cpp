#include "place/groups.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "node/max_series.hpp"
#include "node/nics.hpp"
#include "node/vendors.hpp"
#include "place/only_rank.hpp"
#include "place/parts.hpp"
#include "place/slots.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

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

/// The cores on which an inherited CCL_WORKER_AFFINITY will put oneCCL's workers, which spin.
CpuSet inherited_worker_cores(const Node& node, const Environment& environment) try {
    const auto list = environment.get("CCL_WORKER_AFFINITY");
    return list ? node.whole_cores(CpuSet::parse(*list)) : CpuSet{};
} catch (const Error&) {
    return {};  // "auto" names none.
}

/// The job's CPUs and its workers', as a group without ranks or devices.
Group cpus_in_play(const Node& node, const Environment& environment, const Request& request, Notes& notes) {
    require_present(node, request.reserve, "--reserve");
    const auto unreserved = node.allowed_cpus - node.whole_cores(request.reserve);
    Group job{{}, {}, unreserved};
    if (request.cpus) job.cpus &= listed_cpus(node, *request.cpus, "--cpus", notes);
    if (request.ccl_cpus) {
        job.worker_cpus = unreserved & listed_cpus(node, *request.ccl_cpus, "--ccl-cpus", notes);
        job.cpus -= node.whole_cores(job.worker_cpus);
    }
    if (const auto workers = inherited_worker_cores(node, environment);
        !workers.contains(job.cpus) && request.ccl_workers == 0 && !request.ccl_cpus)
        job.cpus -= workers;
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

/// Whether some of these cards are linked directly, and others not.
bool has_partial_links(const Node& node, const std::vector<DeviceId>& leaves) {
    std::set<int> cards;
    for (const auto leaf : leaves) cards.insert(leaf.card);
    std::set<std::pair<int, int>> linked;
    for (const auto& link : node.links)
        if (link.from.card != link.to.card && cards.contains(link.from.card) && cards.contains(link.to.card))
            linked.insert(std::minmax(link.from.card, link.to.card));
    return !linked.empty() && 2 * linked.size() < cards.size() * (cards.size() - 1);
}

/// Under COMPOSITE a program would have had a whole card, so it gets one while there are enough.
Per device_kind(const Node& node, const View& inherited, const Request& request, const std::vector<DeviceId>& leaves,
                int ranks) {
    if (request.per) return *request.per;
    if (inherited.hierarchy != Hierarchy::composite || request.gpus_per_rank || request.one_of_many) return Per::tile;
    std::set<int> cards;
    for (const auto leaf : leaves) {
        if (!facts_of(node.card(leaf).vendor).joins_parts) return Per::tile;
        cards.insert(leaf.card);
    }
    return ranks > 0 && ranks * request.parts <= count_of(cards) ? Per::card : Per::tile;
}

/// Gives a group the devices that the request makes of `leaves`, and keeps it to the job's part of the node.
Group with_units(const Node& node, const View& inherited, const Request& request, Group group,
                 const std::vector<DeviceId>& leaves, int ranks, Notes& notes) {
    CpuSet local;
    if (!inherited.unresolved.empty())
        for (const auto leaf : visible_leaves(inherited)) local |= node.card(leaf).cpus;
    group.per = device_kind(node, inherited, request, leaves, ranks);
    group.units = device_units(node, leaves, group.per);
    if (leaves.empty()) group.units.push_back({{}, {}, local.empty() ? group.cpus : local});
    if (request.per == Per::slice && group.has_gpus()) {
        group.slices = slices_for(inherited, request, ranks, count_of(group.units));
        group.units = slice_units(node, group.units, group.slices);
    }
    // Alone, the program would take the first that it sees, and those may be linked where others are not.
    group.takes_first = request.see == See::by_rank && request.parts == 1 && ranks < count_of(group.units) &&
                        ranks > 1 && has_partial_links(node, leaves);
    if (group.takes_first)
        std::ranges::stable_sort(group.units, {}, [&](const DeviceSet& unit) {
            const auto* seen = find_device(inherited, unit.devices[0]);
            return seen != nullptr ? seen->position : -1;
        });
    if (request.parts == 1) return group;
    auto part = own_part(node, group.units, group.cpus, group.worker_cpus, request);
    if (part.shares_cores)
        notes.push_back(fmt::format("there are too few cores for {} jobs, so some share one", request.parts));
    group.units = std::move(part.device_sets);
    group.of_devices = part.of_devices;
    group.cpus = std::move(part.cpus);
    group.worker_cpus = std::move(part.worker_cpus);
    return group;
}

void require_listed_ranks(const Request& request, int ranks) {
    if (request.cpu_only.last() >= ranks)
        refuse("--cpu-only {} names local rank {}, and this node has {}; list ranks from 0 to {}",
               request.cpu_only.list(), request.cpu_only.last(), counted(ranks, "rank"), ranks - 1);
}

/// Adds the group, with its CPU-only ranks as a group of their own.
void add_group(Group group, const std::shared_ptr<const Request>& request, Layout& layout) {
    const auto is_cpu_only = [&](int rank) { return request->cpu_only.contains(rank); };
    Group without_gpus{.ranks = filtered(group.ranks, is_cpu_only),
                       .units = {{{}, {}, group.cpus}},
                       .cpus = group.cpus,
                       .worker_cpus = group.worker_cpus,
                       .cpu_only = true,
                       .request = request};
    group.request = request;
    std::erase_if(group.ranks, is_cpu_only);
    if (!group.ranks.empty()) layout.groups.push_back(std::move(group));
    if (!without_gpus.ranks.empty()) layout.groups.push_back(std::move(without_gpus));
}

/// Lists of the ranks that have the same grant and request.
std::vector<std::vector<int>> ranks_that_are_alike(const std::vector<Grant>& grants, const Requests& requests) {
    std::vector<std::vector<int>> lists;
    for (int rank = 0; rank < count_of(grants); ++rank) {
        auto* same = first_where(lists, [&](const std::vector<int>& ranks) {
            const int other = ranks[0];
            return grants[other].devices == grants[rank].devices && grants[other].cpus == grants[rank].cpus &&
                   requests[other] == requests[rank];
        });
        if (same != nullptr)
            same->push_back(rank);
        else
            lists.push_back({rank});
    }
    return lists;
}

/// A mask for another vendor's GPUs, in place of one for the node's, was probably meant as the job's grant.
void note_ignored_masks(const Node& node, const Environment& environment, Notes& notes) {
    // A mask that the node's runtimes read changes what they show when it names no device.
    Environment nonsense;
    for (const char* name : variable::read_by_runtimes)
        if (is_mask(name) && !environment.get(name).value_or("").empty()) nonsense.set(name, "9999");
    if (nonsense.all().empty()) return;
    const auto vendor = node.card(node.working_leaves().front()).vendor;
    if (nonsense.has(runtime_of(vendor).mask) || visible_leaves(view(node, nonsense)) != visible_leaves(view(node, {})))
        return;
    const auto& stray = nonsense.all().begin()->first;
    notes.push_back(fmt::format(
        "{}={} is ignored, since {}'s GPUs do not read it; if it was meant as the job's GPUs, set {}", stray,
        shown(environment.get(stray).value_or("")), facts_of(vendor).title, runtime_of(vendor).mask));
}

/// The group's leaves that are in one rank's grant alone.
std::vector<DeviceId> exclusive_leaves(const Group& group, const std::map<DeviceId, int>& holders) {
    return filtered(concatenated(group.units, &DeviceSet::leaves),
                    [&](DeviceId leaf) { return holders.at(leaf) == 1; });
}

}  // namespace

std::vector<DeviceId> leaves_in_play(const Node& node, const Environment& environment, const View& inherited,
                                     const Request& request, Notes& notes) {
    if (node.working_leaves().empty()) {
        const auto cause = why_no_device(node, view(node, {}));
        if (request.gpus || ((request.per || request.gpus_per_rank) && !request.gpus_optional))
            refuse("GPUs were asked for, but {}; drop --per, --gpus and --gpus-per-rank to bind cores alone", cause);
        notes.push_back(cause + "; binding cores only");
        return {};
    }
    require_parsed(inherited);
    if (inherited.devices.empty() && inherited.stopped.empty()) refuse("{}", why_no_device(node, inherited));
    if (!inherited.unresolved.empty()) {
        const auto cause = "the node does not record the MIG instance " + shown(inherited.unresolved.front());
        if (request.gpus || request.gpus_per_rank)
            refuse("{}, so none can be chosen; drop --gpus and --gpus-per-rank", cause);
        notes.push_back(cause + ", so the mask stays as it is and only cores are bound");
        return {};
    }
    if (!inherited.devices_known) refuse("the job's GPUs cannot be known: {}", findings_in_words(inherited));
    append(notes, inherited.notes);
    for (const auto& finding : inherited.findings)
        if (finding.kind != "order_unknown") notes.push_back(finding.text());
    note_ignored_masks(node, environment, notes);
    return requested_leaves(node, environment, inherited, request);
}

Layout groups_in_common(const Node& node, const Environment& environment, const View& inherited,
                        const Request& request) {
    Layout layout;
    layout.within_numa = has_numa_nic_policy(environment);
    auto group = cpus_in_play(node, environment, request, layout.notes);
    const auto leaves = leaves_in_play(node, environment, inherited, request, layout.notes);
    const bool counted_by_devices = request.ranks == rank_per_device;
    group = with_units(node, inherited, request, std::move(group), leaves,
                       counted_by_devices ? 0 : request.ranks - request.cpu_only.size(), layout.notes);
    group.granted = granted_leaves(inherited);
    if (counted_by_devices && !group.has_gpus())
        refuse("the number of ranks on this node is unknown, and there is no GPU to count; give it, as in -n 2");
    group.ranks = indices_below(
        counted_by_devices ? count_of(choices_of(node, group, request)) + request.cpu_only.size() : request.ranks);

    require_listed_ranks(request, count_of(group.ranks));
    add_group(std::move(group), std::make_shared<Request>(request), layout);
    return with_only_ranks_devices(node, inherited, std::move(layout));
}

Layout groups_by_grant(const Node& node, const Environment& environment, const View& inherited,
                       const std::vector<Grant>& grants, const Requests& requests) {
    Layout layout;
    layout.within_numa = has_numa_nic_policy(environment);
    std::map<DeviceId, int> holders;
    for (const auto& grant : grants)
        for (const auto leaf : grant.devices) ++holders[leaf];
    for (const auto& ranks : ranks_that_are_alike(grants, requests)) {
        const auto& grant = grants[ranks[0]];
        const auto& request = *requests[ranks[0]];
        require_listed_ranks(request, count_of(grants));
        const auto job = cpus_in_play(node, environment, request, layout.notes);
        Group group{ranks, {}, job.cpus & grant.cpus, job.worker_cpus & grant.cpus};
        if (group.cpus.empty())
            refuse("rank {} may use CPUs {}, and the request leaves only {}; widen --cpus, or reserve fewer", ranks[0],
                   grant.cpus.list(), job.cpus.list());
        // Tiles are divided alike for all who share them.
        int sharing = 0;
        for (const auto leaf : grant.devices) sharing = std::max(sharing, holders[leaf]);
        group = with_units(node, inherited, request, std::move(group), grant.devices, sharing, layout.notes);
        group.granted = grant.devices;
        if (request.keep_gpus && group.has_gpus())
            group.own = whole_devices(node, inherited, request, grant.devices);
        else if (ranks.size() == 1 && (grants.size() > 1 || grant.own_devices) && !request.gpus_per_rank &&
                 group.slices == 0)
            group.own = whole_devices(node, inherited, request, exclusive_leaves(group, holders));
        add_group(std::move(group), requests[ranks[0]], layout);
    }
    return with_only_ranks_devices(node, inherited, std::move(layout));
}

}  // namespace tilebind
