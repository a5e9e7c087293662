// The order of the planner's stages.
#include "tilebind/plan.hpp"

#include "base/text.hpp"
#include "plan/cpus.hpp"
#include "plan/fill.hpp"
#include "plan/grant.hpp"
#include "plan/numbering.hpp"
#include "plan/one_rank.hpp"
#include "plan/pins.hpp"
#include "plan/seating.hpp"
#include "plan/shares.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/names.hpp"

namespace tilebind {
namespace {

/// The job's CPUs near devices of whose local cores it has less than half the part that it has elsewhere.
CpuSet scarce_cpus(const Node& node, const Group& group) {
    std::vector<std::pair<const CpuSet*, double>> parts;
    double best = 0;
    for (const auto& single : group.singles) {
        if (single.local.empty() || (!parts.empty() && *parts.back().first == single.local)) continue;
        parts.emplace_back(&single.local,
                           1.0 * core_count(node, single.local & group.cpus) / core_count(node, single.local));
        best = std::max(best, parts.back().second);
    }
    CpuSet scarce;
    for (const auto& [local, part] : parts)
        if (2 * part < best) scarce |= *local & group.cpus;
    return scarce;
}

Layout placed(const Node& node, const Request& request, Layout layout) {
    layout = with_seats(node, request, std::move(layout));
    return with_cpus(node, request, request.fill ? with_idle_devices(node, std::move(layout)) : std::move(layout));
}

/// All ranks get as many cores, so a domain with very few can cost every rank more than it adds.
Layout placed_without_starving(const Node& node, const Request& request, Layout granted) {
    const auto& first = granted.groups.front();
    const auto has_other_cpus = [&](const Group& group) { return group.cpus != first.cpus; };
    const bool may_starve = !request.keep_cpus && !request.fill &&
                            std::none_of(granted.groups.begin(), granted.groups.end(), has_other_cpus);
    CpuSet scarce;
    for (const auto& group : granted.groups)
        if (may_starve) scarce |= scarce_cpus(node, group);
    if (scarce.empty() || scarce == first.cpus) return placed(node, request, std::move(granted));
    auto whole = placed(node, request, granted);
    for (auto& group : granted.groups) group.cpus -= scarce;
    try {
        auto narrow = placed(node, request, std::move(granted));
        // Local cores are given up only for twice as many.
        const bool is_better = narrow.far && !whole.far
                                   ? narrow.fewest_cores >= std::max(1, 2 * whole.fewest_cores)
                                   : narrow.fewest_cores > whole.fewest_cores ||
                                         (narrow.fewest_cores == whole.fewest_cores && whole.far && !narrow.far);
        if (!is_better) return whole;
        narrow.notes.push_back(fmt::format(
            "CPUs {} stay idle, since ranks placed there would leave all with fewer cores; --fill uses them",
            scarce.list()));
        return narrow;
    } catch (const Error&) {
        return whole;  // The request needs the scarce cores too.
    }
}

Layout laid_out(const Node& node, const View& inherited, const Request& request, Layout granted) {
    return numbered(node, inherited, request, placed_without_starving(node, request, std::move(granted)));
}

/// Plans from the grants. Where that would serve a rank worse than its pin did, the pins are the grants.
Layout laid_out_within(const Node& node, const Environment& environment, const View& inherited,
                       std::vector<Grant> grants, const Request& request) {
    auto granted = separate_grants(node, environment, inherited, grants, request);
    const bool sized = request.cpus || request.cores_per_rank || request.ccl_workers > 0 || request.parts > 1;
    const auto settled = sized ? std::vector<int>{} : settled_ranks(node, grants, granted);
    const auto usable = [&] {
        CpuSet cpus;
        for (const auto& group : granted.groups) cpus |= group.cpus;
        return cpus;
    }();
    auto layout = laid_out(node, inherited, request, std::move(granted));
    if (request.keep_cpus) return layout;
    const auto before = grants;
    const auto keep_to_pin = [&](Grant& grant) {
        if (pin_of(grant).intersects(usable)) grant.cpus = pin_of(grant);
    };
    const auto again = [&] {
        auto narrowed = separate_grants(node, environment, inherited, grants, request);
        for (auto& group : narrowed.groups) group.keeps_cores = holds(settled, group.ranks[0]);
        return laid_out(node, inherited, request, std::move(narrowed));
    };
    if (loses_cores(node, before, layout, settled)) {
        CpuSet kept;
        for (const int rank : settled) kept |= pin_of(before[rank]);
        for (int rank = 0; rank < count_of(grants); ++rank)
            if (holds(settled, rank))
                keep_to_pin(grants[rank]);
            else if ((grants[rank].cpus - kept).intersects(usable))
                grants[rank].cpus -= kept;
        layout = again();
    }
    if (sized || !brings_together(before, layout)) return layout;
    grants = before;
    std::for_each(grants.begin(), grants.end(), keep_to_pin);
    return again();
}

void require_fixed_part(const Request& request) {
    if (request.any_part) refuse("--part any is settled only as a task starts; plan one part with --part I/N");
}

Node with_cpus_of(Node node, const std::vector<Grant>& grants) {
    node.allowed_cpus = {};
    for (const auto& grant : grants) node.allowed_cpus |= grant.cpus;
    return node;
}

/// A caller's grants as leaves of the node, within `--gpus`.
std::vector<Grant> checked_grants(const Node& node, const View& inherited, std::vector<Grant> grants,
                                  const Request& request) {
    if (grants.empty() || grants.size() > limits::ranks_per_node)
        refuse("there are {} grants; give one for each of 1 to {} ranks", grants.size(), limits::ranks_per_node);
    const auto listed = request.gpus ? resolve_list(node, inherited, *request.gpus) : std::vector<DeviceId>{};
    for (int rank = 0; rank < count_of(grants); ++rank) {
        auto& grant = grants[rank];
        if (!grant.cpus.intersects(node.allowed_cpus))
            refuse("the grant of rank {} has CPUs {}; give some of {}", rank, shown(grant.cpus.list()),
                   node.allowed_cpus.list());
        grant.cpus &= node.allowed_cpus;
        std::vector<DeviceId> leaves;
        for (const auto device : grant.devices) {
            if (!node.has(device))
                refuse("the grant of rank {} has {}, which this node lacks; `tilebind ls` shows its devices", rank,
                       device.name());
            for (const auto leaf : node.leaves(device))
                if (!request.gpus ||
                    std::any_of(listed.begin(), listed.end(), [&](DeviceId one) { return one.contains(leaf); }))
                    leaves.push_back(leaf);
        }
        if (leaves.empty() && !grant.devices.empty())
            refuse("--gpus {} leaves rank {} none of its devices; list one of them", shown(request.gpus.value_or("")),
                   rank);
        sort_unique(leaves);
        grant.devices = std::move(leaves);
    }
    return grants;
}

}  // namespace

Plan plan(const Node& node, const Environment& environment, const Request& request) {
    validate(request);
    require_fixed_part(request);
    const auto inherited = view(node, environment);
    return plan_of(node, environment, inherited, request,
                   laid_out(node, inherited, request, common_grant(node, environment, inherited, request)));
}

Plan plan(const Node& node, const Environment& environment, const std::vector<Grant>& grants, const Request& request) {
    validate(request);
    require_fixed_part(request);
    const auto inherited = view(node, environment);
    return plan_from_grants(node, environment, inherited, checked_grants(node, inherited, grants, request), request,
                            std::nullopt);
}

Plan plan_in_common(const Node& node, const Environment& environment, const View& inherited, const Request& request,
                    int rank) {
    auto layout = laid_out(node, inherited, request, common_grant(node, environment, inherited, request));
    const auto seat = rank < count_of(layout.seats) ? std::optional(rank) : std::nullopt;
    return plan_of(node, environment, inherited, request, std::move(layout), {seat});
}

Plan plan_from_grants(const Node& node, const Environment& environment, const View& inherited,
                      const std::vector<Grant>& grants, const Request& request, std::optional<int> rank) {
    const auto job = with_cpus_of(node, grants);
    auto counted_request = request;
    counted_request.ranks = count_of(grants);
    return plan_of(job, environment, inherited, counted_request,
                   laid_out_within(job, environment, inherited, grants, counted_request), {rank});
}

bool keeps_devices(const Grant& grant) { return grant.own_devices || grant.devices.size() <= 1; }

Plan plan_alone(const Node& node, const Environment& environment, const View& inherited, const Grant& grant,
                const Request& request, int rank, bool own_cpus) {
    const bool keeps = keeps_devices(grant);
    if (keeps && request.see == See::by_rank && request.ranks != 1 && !grant.devices.empty())
        refuse(
            "--see by-rank shows every rank the GPUs of all, and this rank has only its own; leave GPU binding to "
            "tilebind, or use --see own");
    const auto pin = pin_of(grant);
    auto asked = request;
    if (!own_cpus) {
        asked.threads = Threads::none;
        asked.ccl_workers = 0;
        asked.ccl_cpus.reset();
    }
    const bool divides = own_cpus && (request.cores_per_rank || workers_per_rank(request) > 0 || request.parts > 1);
    auto placing = asked;
    placing.keep_cpus = request.keep_cpus || !divides;
    if (keeps) placing.cpu_only = request.cpu_only.contains(rank) ? Bitmap::parse("0") : Bitmap{};
    auto layout = keeps ? separate_grants(with_cpus_of(node, {{{}, pin}}), environment, inherited,
                                          {{grant.devices, pin, pin, true}}, placing)
                        : common_grant(node, environment, inherited, placing);
    layout = laid_out(node, inherited, placing, std::move(layout));
    const int index = keeps ? 0 : rank;
    if (index >= count_of(layout.seats))
        refuse("local rank {} is past the {}; pass --ranks N", rank, counted(layout.seats.size(), "device"));
    if (auto& seat = layout.seats[index]; !divides) {
        const auto& usable = layout.groups[seat.group].cpus;
        seat.cpus = pin.intersects(usable) && (keeps || request.cpus || !request.reserve.empty()) ? pin & usable : pin;
        seat.kept = seat.cpus == pin;
        // CPUs that span the node are surely not this rank's alone.
        const int sharing = !own_cpus && pin.contains(node.allowed_cpus) && 2 * pin.size() > node.cpus().size()
                                ? std::max(1, request.ranks)
                                : 1;
        const int most = request.smt ? seat.cpus.size() : core_count(node, seat.cpus);
        seat.threads = request.cores_per_rank ? std::min(most, *request.cores_per_rank) : std::max(1, most / sharing);
    }
    return plan_of(node, environment, inherited, asked, std::move(layout), {index, rank});
}

}  // namespace tilebind
