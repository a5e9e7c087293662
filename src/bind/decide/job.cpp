#include "decide/job.hpp"

#include "base/text.hpp"
#include "decide/marks.hpp"
#include "launchers/rank.hpp"
#include "node/device_names.hpp"
#include "place/cores.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Those of the whole launch, if the launcher shows them.
std::optional<CpuSet> launch_cpus(const Environment& environment, const Launch& launch, const Rank& rank) {
    const auto* launcher = launch.launcher;
    if (launcher != nullptr && launcher->pins.listed_cpus != nullptr)
        return launcher->pins.listed_cpus(launch, rank.local_size);
    if (launcher != nullptr && launcher->pins.job_cpus != CpuRule::launchers_own) return std::nullopt;
    if (launcher != nullptr && launch.starter && launch.starter->is_launcher) return launch.starter->cpus;
    // No launcher's process stands between this one and its pin.
    if ((launcher == nullptr && rank.local_size == 1) || is_under_a_binding(environment)) return launch.pinned;
    return std::nullopt;
}

std::string id_of(const Launch& launch) {
    const pid_t pid = launch.starter ? launch.starter->process.pid : 0;
    const auto process = fmt::format("@{}", pid);
    if (launch.launcher == nullptr) return "none:0/1" + process;
    const auto& launcher = *launch.launcher;
    const auto rank = [&] {
        try {
            return rank_under(&launcher, launch.variables, {});
        } catch (const Error&) {
            const int local = number_from(launch.variables, launcher.rank.local).value_or(0);
            return Rank{std::string(launcher.name), local, 0, {}, {}};
        }
    }();
    return rank_id(rank) + (pid > 0 ? process : "");
}

void forget_other_jobs_bindings(Launch& launch, Environment& environment) {
    environment = without_other_jobs_bindings(std::move(environment));
    launch.variables = without_other_jobs_bindings(std::move(launch.variables));
    if (auto& starter = launch.starter; starter && starter->environment)
        starter->environment = without_other_jobs_bindings(*starter->environment);
}

/// The user's own binding starts from what the process had before a site's plugin bound it.
void forget_unasked_binding(Launch& launch, Environment& environment) {
    const auto mark = mark_in(environment);
    if (!mark.is_unasked) return;
    launch.replaces_binding = true;
    environment = before_unasked_binding(std::move(environment));
    launch.variables = before_unasked_binding(std::move(launch.variables));
    launch.pinned = before_unasked_binding(mark, launch.pinned);
    if (launch.origin_cpus) launch.origin_cpus = before_unasked_binding(mark, *launch.origin_cpus);
    if (auto& starter = launch.starter; starter && starter->cpus && starter->environment) {
        starter->cpus = before_unasked_binding(mark, *starter->cpus);
        starter->environment = before_unasked_binding(*starter->environment);
    }
}

}  // namespace

bool has_users_pins(const Launch& launch) {
    if (launch.launcher == nullptr) return false;
    const auto& launcher = *launch.launcher;
    if (launcher.pins.job_cpus == CpuRule::pin) return launch.pinned != launch.cgroup;
    const auto shows = [&](const Sign& sign) { return sign.shows_in(launch.variables); };
    if (std::ranges::any_of(launcher.pins.list_signs, shows)) return true;
    const auto& starter = launch.starter;
    if (launch.pinned == launch.cgroup || (starter && starter->cpus == launch.pinned)) return false;
    if (starter && starter->mentions(launcher.pins.list_words)) return true;
    // Inside a process the pin may be that of an OpenMP or MPI library.
    if (launch.moment != Moment::before_exec) return false;
    return launcher.pins.may_be_default == nullptr || launch.origin_cpus.value_or(launch.pinned) != launch.pinned ||
           !launcher.pins.may_be_default(launch);
}

bool has_only_pinned_cpus(const Launch& launch) {
    return launch.launcher != nullptr && launch.launcher->pins.listed_cpus != nullptr;
}

Job job_of(Launch launch, Environment environment, RankOverride given) {
    if (launch.moment != Moment::after_start) {
        forget_other_jobs_bindings(launch, environment);
        forget_unasked_binding(launch, environment);
    }
    launch.id = id_of(launch);
    // A rank that was typed for an outer binding is in its mark, and the LOCAL_RANK that it set is no launcher's.
    const auto mark = mark_in(environment);
    if (launch.launcher == nullptr && mark.id == launch.id && mark.place != "0/1") launch.variables = {};
    if (launch.lacks_variables && !(given.local && given.local_size))
        refuse(
            "{} started this process, but its {} is gone, so the rank is unknown; keep the launcher's variables, or {}",
            launch.launcher->name, launch.launcher->rank.local, pass_the_rank);
    Job job{rank_under(launch.launcher, launch.variables, given), launch.cgroup, nullptr};
    launch.rank_is_typed = given.local.has_value();
    const auto cpus = launch_cpus(environment, launch, job.rank);
    if (has_users_pins(launch) || is_bound_already(environment, launch.id))
        job.cpus = launch.pinned;
    else if (cpus && cpus->intersects(job.cpus))
        job.cpus &= *cpus;
    job.launch = std::make_shared<Launch>(std::move(launch));
    return job;
}

bool has_common_cpus(const Node& node, const Environment& environment, const Job& job) {
    const auto& launch = *job.launch;
    if (!node.is_this_machine) return true;
    if (has_users_pins(launch)) return false;
    // Where ranks must share cores, only their pins tell which of them were apart.
    if (!launch.pinned.contains(node.allowed_cpus) && job.rank.local_size > core_count(node, node.allowed_cpus))
        return false;
    if (launch.cgroup.contains(node.cpus())) return true;
    if (const auto cpus = launch_cpus(environment, launch, job.rank)) return launch.cgroup.contains(*cpus);
    return launch.starter && launch.starter->cpus && launch.cgroup.contains(*launch.starter->cpus);
}

bool has_common_devices(const Node& node, const Environment& environment, const View& inherited, const Launch& launch) {
    const auto* launcher = launch.launcher;
    if (launcher == nullptr) return true;
    if (launcher->gpus.differ_by_rank.shows_in(environment)) return false;
    const auto is_fenced = [&](DeviceId leaf) { return node.access(leaf) == Access::denied; };
    const bool fenced = std::ranges::any_of(node.leaves(), is_fenced);
    const auto granted = granted_leaves(inherited);
    if (!fenced && inherited.unresolved.empty() && !environment.has(variable::assigned_devices) &&
        std::ranges::includes(granted, node.working_leaves()))
        return true;
    // The share of a binding outside this launch is the job's, unless a mask has since cut into it.
    const auto outer_share = parse_device_names(node, environment.get(variable::assigned_devices).value_or("none"));
    const auto is_whole = [&](DeviceId device) { return std::ranges::includes(granted, node.leaves(device)); };
    if (outer_share && is_under_a_binding(environment) && !is_bound_already(environment, launch.id) &&
        std::ranges::all_of(*outer_share, is_whole))
        return true;
    if (!inherited.devices.empty() && number_from(environment, launcher->gpus.job_count) == count_of(inherited.devices))
        return true;
    if (!launch.starter || !launch.starter->environment) return false;
    const auto& outer = launch.starter->environment;
    const auto differs = [&](const char* name) { return outer->get(name) != environment.get(name); };
    if (std::any_of(variable::read_by_runtimes.begin(), variable::read_by_runtimes.end(), differs) ||
        differs(variable::assigned_devices))
        return false;
    return !fenced || launch.starter->shares_cgroup;
}

bool has_launchers_thread_count(const Environment& environment, const Launch& launch) {
    const auto* launcher = launch.launcher;
    if (launcher == nullptr || !launcher->programs.get_one_thread || environment.get("OMP_NUM_THREADS") != "1")
        return false;
    return launch.starter && launch.starter->environment && !launch.starter->environment->has("OMP_NUM_THREADS");
}

}  // namespace tilebind
