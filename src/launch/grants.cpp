#include "launch/grants.hpp"

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "node/device_names.hpp"
#include "plan/grant.hpp"
#include "plan/one_rank.hpp"
#include "plan/request.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

std::string entry_of(const Grant& grant, bool typed_cpus, const Request& request) {
    return fmt::format("{};{};{};{};{:x}", joined_names(grant.devices), grant.cpus.list(), grant.pinned.list(),
                       typed_cpus ? "typed" : "",
                       checksum(fmt::format("{} {}", TILEBIND_VERSION, fmt::join(option_words(request), " "))));
}

/// The grants of all ranks, unless `minutes` then holds a failure. Ranks with typed CPUs get the union of their pins.
std::vector<Grant> grants_in(const Node& node, Minutes& minutes, int own) {
    std::vector<Grant> grants;
    std::vector<int> typed;
    CpuSet typed_cpus;
    const auto first = minutes.entries.empty() ? std::vector<std::string_view>{} : split(minutes.entries[0], ';');
    for (int rank = 0; rank < count_of(minutes.entries); ++rank) {
        const auto fields = split(minutes.entries[rank], ';');
        const auto devices = fields.size() == 5 ? parse_device_names(node, fields[0]) : std::nullopt;
        if (!devices || fields.back() != first.back()) {
            minutes = {{},
                       fmt::format("local rank {} {}", rank,
                                   devices ? "has other options than rank 0" : "has failed, or knows another node"),
                       own == 0};
            return {};
        }
        grants.push_back({*devices, CpuSet::parse(fields[1]), CpuSet::parse(fields[2]), false});
        if (fields[3].empty()) continue;
        typed.push_back(rank);
        typed_cpus |= grants.back().pinned;
    }
    for (const int rank : typed)
        grants[rank].cpus =
            grants[rank].cpus.intersects(typed_cpus) ? grants[rank].cpus & typed_cpus : grants[rank].pinned;
    return grants;
}

/// The node's notes go to its first rank, apart from those that another is to print.
Planned share_of(Plan plan, int index, int rank, std::vector<std::string> notes) {
    for (auto& note : plan.notes) {
        const auto is_theirs = [&](const Share& share) { return holds(share.notes, note); };
        if (!holds(notes, note) && std::none_of(plan.ranks.begin(), plan.ranks.end(), is_theirs))
            notes.push_back(std::move(note));
    }
    if (rank != 0) notes.clear();
    auto& share = plan.ranks[index];
    notes.insert(notes.end(), share.notes.begin(), share.notes.end());
    return {std::move(share), std::move(notes)};
}

Planned in_common(const Applicant& applicant, const Request& request) {
    const auto& rank = applicant.job.rank;
    auto plan = plan_in_common(applicant.node, applicant.environment, applicant.inherited, request, rank.local);
    if (rank.local >= count_of(plan.ranks))
        refuse("local rank {} is past the {}, and {} does not tell how many ranks this node has; pass --ranks N",
               rank.local, counted(plan.ranks.size(), "device"), rank.launcher);
    if (request.ranks == rank_per_device)
        plan.notes.push_back(
            fmt::format("{} does not tell how many ranks this node has, so the plan is for {}, one a device; "
                        "pass --ranks N to give fewer ranks more cores",
                        rank.launcher, plan.ranks.size()));
    return share_of(std::move(plan), rank.local, rank.local, {});
}

/// `--gpus` lists the job's devices, of which one rank among several may have been given only some.
std::vector<DeviceId> own_leaves(const Applicant& applicant, Request request, Notes& notes) {
    const auto& [node, unnarrowed, environment, inherited, job, circumstances] = applicant;
    if (request.gpus && request.ranks != 1) {
        const auto granted = granted_leaves(inherited);
        auto listed = resolve_list(node, inherited, *request.gpus);
        std::erase_if(listed, [&](DeviceId device) {
            return std::none_of(granted.begin(), granted.end(),
                                [&](DeviceId leaf) { return device.contains(leaf) || leaf.contains(device); });
        });
        if (!listed.empty()) request.gpus = joined_names(listed);
    }
    return leaves_in_play(node, environment, inherited, request, notes);
}

/// Refuses if the job has GPUs and the variables hide them all.
void require_some_gpu(const Applicant& applicant, const Request& request) {
    Notes ignored;
    leaves_in_play(applicant.node, applicant.environment, applicant.inherited, request, ignored);
}

Planned alone(const Applicant& applicant, const Request& request, Grant grant, std::vector<std::string> notes) {
    const int rank = applicant.job.rank.local;
    const bool is_own = request.grant == GrantScope::rank;
    if (grant.devices.empty() && !is_own && !request.cpu_only.contains(rank)) require_some_gpu(applicant, request);
    grant.own_devices = grant.own_devices || is_own;
    grant.cpus = grant.pinned;
    return share_of(
        plan_alone(applicant.node, applicant.environment, applicant.inherited, grant, request, rank, is_own), 0, rank,
        std::move(notes));
}

std::string assumption(const Grant& grant, std::string_view cause) {
    const auto* what = grant.devices.empty()  ? "each rank keeps its CPUs"
                       : keeps_devices(grant) ? "each rank keeps its GPUs and CPUs"
                                              : "each rank keeps its CPUs, and its GPUs are divided as the whole job's";
    return fmt::format(
        "on {} the ranks cannot compare what they were given, since {}, so {}; --grant job or --grant rank settles it",
        printable(host_name()), cause, what);
}

}  // namespace

Grant own_grant(const Applicant& applicant, const Request& request, std::vector<std::string>& notes) {
    const auto& [node, unnarrowed, environment, inherited, job, circumstances] = applicant;
    // Beside ranks that have GPUs, one whose mask hides them all is no error.
    const bool hides_all = !inherited.failure && granted_leaves(inherited).empty() && !node.working_leaves().empty();
    Grant grant{{}, node.allowed_cpus, node.allowed_cpus};
    if (!hides_all && environment.get(variable::assigned_devices) != variable::no_device)
        grant.devices = own_leaves(applicant, request, notes);
    if (!job.launch) return grant;
    if (node.is_this_machine) grant.pinned = job.launch->pinned;
    if (node.is_this_machine && job.launch->typed_cpus && unnarrowed.intersects(job.launch->cgroup))
        grant.cpus = unnarrowed & job.launch->cgroup;
    const auto* launcher = job.launch->ancestry.launcher;
    // What a launcher hands to a node's only rank is that rank's, although it then gives no sign of how it was asked.
    grant.own_devices =
        launcher != nullptr && request.grant != GrantScope::job &&
        (launcher->own_gpus.shows_in(environment) || (request.ranks == 1 && environment.has(launcher->job_gpu_count)));
    return grant;
}

bool start_together(const Job& job) {
    return !job.launch || job.launch->ancestry.launcher == nullptr || job.launch->ancestry.launcher->starts_together;
}

Minutes consult(const Applicant& applicant, const Request& request, std::string_view subject, std::string entry,
                std::function<bool()> is_worth_waiting) {
    const auto& job = applicant.job;
    if (applicant.circumstances.exchange) return {applicant.circumstances.exchange(entry), "", false};
    const auto name = job.launch ? launch_name(job.launch->ancestry, applicant.environment) : "";
    const auto cause = !start_together(job) ? fmt::format("{} starts them one by one", job.rank.launcher)
                       : request.ranks == rank_per_device
                           ? fmt::format("{} does not tell their number (--ranks)", job.rank.launcher)
                       : name.empty() ? "nothing names their launch"
                                      : "";
    if (!cause.empty()) return {{}, cause, job.rank.local == 0};
    return meet(applicant.environment,
                {fmt::format("{} {}", subject, name), job.launch->ancestry, job.rank.local, request.ranks,
                 std::move(entry), request.wait, applicant.circumstances.dry_run, std::move(is_worth_waiting)});
}

Planned planned_for(const Applicant& applicant, const Request& request, const Request& typed) {
    const auto& [node, unnarrowed, environment, inherited, job, circumstances] = applicant;
    const auto* launch = job.launch.get();
    const bool typed_cpus = launch != nullptr && launch->typed_cpus && node.is_this_machine;
    const bool declared =
        request.grant == GrantScope::job || launch == nullptr || (launch->typed_rank && !circumstances.exchange);
    const bool lone = request.ranks == 1;
    const bool common_devices = declared || has_common_devices(node, environment, inherited, *launch);
    // A rank with no peer needs no meeting, but it has a pin to be measured against.
    if (request.grant != GrantScope::rank && !lone &&
        (declared ? !typed_cpus : !circumstances.exchange && common_devices && has_common_cpus(node, *launch)))
        return in_common(applicant, request);

    std::vector<std::string> notes;
    auto grant = own_grant(applicant, request, notes);
    if (request.grant == GrantScope::rank || (declared && !lone))
        return alone(applicant, request, std::move(grant), std::move(notes));
    std::vector<Grant> grants;
    if (lone) {
        grants.push_back({grant.devices, node.allowed_cpus, grant.pinned,
                          grant.own_devices || !common_devices || grant.devices.size() == 1});
    } else {
        auto minutes = consult(applicant, request, "grants", entry_of(grant, typed_cpus, typed));
        grants = grants_in(node, minutes, job.rank.local);
        if (grants.empty()) {
            const auto note = assumption(grant, minutes.failure);
            if (request.strict) fail(ErrorKind::failed, "--strict forbids a guess: {}", note);
            auto planned = alone(applicant, request, std::move(grant), std::move(notes));
            if (minutes.speaks) planned.notes.push_back(note);
            return planned;
        }
    }
    if (std::all_of(grants.begin(), grants.end(), [](const Grant& one) { return one.devices.empty(); }) &&
        request.cpu_only.size() < request.ranks)
        require_some_gpu(applicant, request);
    return share_of(plan_from_grants(node, environment, inherited, grants, request, job.rank.local), job.rank.local,
                    job.rank.local, std::move(notes));
}

}  // namespace tilebind
