#include "decide/rank_state.hpp"

#include "base/text.hpp"
#include "decide/job.hpp"
#include "decide/rebinding.hpp"
#include "decide/told.hpp"
#include "options/request.hpp"
#include "plan/home_cores.hpp"
#include "plan/variables.hpp"
#include "tilebind/limits.hpp"
#include "view/mps.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// A model or snapshot of the very machine that the job runs on must still keep to the job's CPUs.
void keep_to_job(Node& node, const Job& job, int online_cpus) {
    if (!node.is_this_machine)
        if (const auto cpus = node.cpus(); cpus.size() == online_cpus && cpus.contains(job.cpus))
            node.is_this_machine = true;
    if (!node.is_this_machine) return;
    node.keep_to(job.cpus & (node.allowed_cpus.intersects(job.cpus) ? node.allowed_cpus : node.cpus()));
    node.cpu_quota = job.launch->cpu_quota;
}

/// Takes over the rank that an outer binding was given by hand. False if another rank is typed here.
bool take_marked_place(const Mark& mark, Job& job) {
    if (job.launch->rank_is_typed) return mark.place == place_of(job.rank);
    const auto numbers = split(mark.place, '/');
    if (numbers.size() != 2) return true;
    const auto local = whole_number(numbers[0]);
    const auto size = whole_number(numbers[1]);
    if (local && size && *local < *size && *size <= limits::ranks_per_node)
        std::tie(job.rank.local, job.rank.local_size) = std::pair(*local, *size);
    return true;
}

Environment arrived_with(const Observation& observed) {
    const auto& launch = *observed.job.launch;
    if (launch.moment == Moment::after_start) return observed.environment;
    auto environment = without_other_jobs_bindings(observed.environment);
    return launch.replaces_binding ? before_unasked_binding(std::move(environment)) : environment;
}

/// Adds an option that nobody typed, unless it contradicts the others.
void add_default(const Setting& option, SourcedRequest& asked) try {
    auto request = asked.request;
    set_option(request, option.name, option.value.value_or(""));
    validate(request);
    asked.request = std::move(request);
    std::erase_if(asked.options, [&](const Setting& other) { return other.name == option.name; });
    asked.options.push_back(option);
} catch (const Error&) {
    return;
}

/// A program whose arguments name several GPUs keeps them, unless the user has said what it is to get.
void keep_programs_gpus(const ProgramTraits& program, SourcedRequest& asked) {
    const auto is_about_gpus = [](const RequestOption& option) {
        return (option.effects & (affects::devices | affects::view)) != 0;
    };
    const auto settles_gpus = [&](const RequestOption& option) {
        return is_about_gpus(option) && asked.is_typed(option.name);
    };
    auto& request = asked.request;
    if (program.gpus_needed > 1 && !request.keep_gpus && std::ranges::none_of(request_options(), settles_gpus)) {
        request = without_options(request, is_about_gpus);
        // A node's only rank keeps them anyway.
        if (request.ranks == 1) return;
        request.keep_gpus = true;
        asked.options.insert(asked.options.begin(), {"keep-gpus", "true"});
    }
    if (const auto& rule = program.rule;
        request.keep_gpus && !request.gpu_choice && rule && (request.ranks != 1 || rule->numbers.size() == 1))
        request.gpu_choice = rule->choice;
}

/// Leaves a program the CPUs, the thread count and the network that it sees to itself.
void keep_programs_own(const ProgramTraits& program, bool has_fixed_places, const Environment& environment,
                       SourcedRequest& asked) {
    const auto drop_defaults = [&](Names names) {
        asked.request = without_options(asked.request, [&](const RequestOption& option) {
            return is_among(option.name, names) && asked.is_default(option.name);
        });
    };
    const std::string source(has_fixed_places ? "OpenMP's places" : "the program");
    const bool gets_count =
        !program.counts_threads &&
        (asked.request.num_threads.value_or(keep_threads) != keep_threads || asked.request.threads != Threads::none);
    const bool would_crowd = program.counts_machine && !gets_count && !environment.has("OMP_NUM_THREADS");
    if ((program.pins_itself || has_fixed_places || would_crowd) && asked.find("keep-cpus") == nullptr) {
        drop_defaults({"cpus", "reserve", "cores-per-rank", "smt", "share-cores", "threads", "num-threads"});
        add_default({"keep-cpus", "true", source}, asked);
    }
    if (program.counts_threads && !asked.is_typed("num-threads")) add_default({"num-threads", "keep", source}, asked);
    // Each rank that a launcher starts would take a thread count or a NIC that was meant for all of them together.
    if (program.starts_ranks) drop_defaults({"num-threads", "threads"});
    if (program.starts_ranks && !asked.is_typed("nic")) add_default({"nic", "none", source}, asked);
}

/// Under torchrun it is usual for one worker to prepare the data while the others wait. With one thread each, the
/// workers do not crowd each other on shared cores.
bool has_phases_of_one_rank(const RankState& state) {
    const auto& launch = state.launch();
    const auto& request = state.asked.request;
    const bool has_one_thread = launch.launcher != nullptr && launch.launcher->programs.get_one_thread &&
                                state.environment.get("OMP_NUM_THREADS") == "1" &&
                                holds(std::array{keep_threads, 1}, request.num_threads.value_or(1));
    const bool is_pinned = state.node.is_this_machine && !launch.pinned.contains(state.node.allowed_cpus);
    return has_one_thread && !is_pinned && request.ranks != 1 && state.observation.asked.find("share-cores") == nullptr;
}

}  // namespace

RankState::RankState(Node machine, const Observation& observed)
    : observation(observed),
      job(observed.job),
      asked(observed.asked),
      node(std::move(machine)),
      node_cpus(node.allowed_cpus),
      arrived(arrived_with(observed)),
      environment(without_mps(node, without_leftovers(arrived), observed.mps)),
      program(traits_of(observed.program, environment)) {
    // Such a count is not the user's, so an option that asks for one replaces it.
    auto users_variables = environment;
    if (has_launchers_thread_count(environment, launch()) || sets(outer_defaults(arrived), "OMP_NUM_THREADS"))
        users_variables.unset("OMP_NUM_THREADS");
    auto& request = asked.request;
    is_bound = is_bound_already(arrived, launch().id) && take_marked_place(mark_in(arrived), job);
    rank = job.rank;
    request.ranks = rank.local_size;
    validate(request);
    asked = is_bound ? inside_binding(mark_in(arrived), asked) : yielding_to(users_variables, asked);
    if (request.threads != Threads::none) environment = users_variables;
    if (request.mps && asked.is_default("mps"))
        asked.notes.push_back(fmt::format("--mps, from {}, is dropped: it starts a daemon, so it must be typed",
                                          asked.find("mps")->source));
    request.mps = request.mps && !asked.is_default("mps") && !cuda_cards(node).empty();
    if (launch().moment == Moment::after_start) request.nic = false;
    request.portable = request.portable || node.from_other_host;
    // A task that takes a part does not share it with the launcher's other workers, or with other bound ranks.
    if (request.any_part && (is_bound || !launch().starts_together())) {
        job.rank.local = 0;
        request.ranks = 1;
    }
    const bool takes_any_part = request.any_part.has_value();
    request.one_of_many = request.one_of_many || takes_any_part;
    if (const auto& slot = observed.slot) {
        std::tie(request.part, request.parts, request.slices) = std::tie(slot->number, slot->count, slot->slices);
        request.any_part.reset();
        if (asked.is_default("part"))
            std::erase_if(asked.options, [](const Setting& one) { return one.name == "part"; });
    }
    if (!is_bound && !takes_any_part) keep_programs_gpus(program, asked);
    keep_programs_own(program, observed.has_fixed_places, environment, asked);
    // Programs under some launchers choose device LOCAL_RANK, which a mask of one device lacks.
    if (!is_bound && observed.is_torch_script && !observed.asked.is_typed("see") && !request.keep_gpus)
        add_default({"see", "by-rank", "tilebind.torch"}, asked);
    else if (!is_bound && local_rank_use() == LocalRankUse::always)
        add_default({"see", "by-rank", rank.launcher + ", whose programs select device LOCAL_RANK"}, asked);
    keep_to_job(node, job, observed.online_cpus);
    keep_to_told_cores(launch(), node);
    inherited = view(node, environment);
    follow_told_gpus(*this);
    if (!is_bound && has_phases_of_one_rank(*this)) add_default({"share-cores", "true", rank.launcher}, asked);
    if (!is_bound) request = with_kept_gpus(request, inherited);
    // Farms under other masks may be running on the same CPUs.
    if (const auto granted = granted_leaves(inherited);
        takes_any_part && has_all_cpus(node) && granted.size() < node.leaves().size())
        if (const auto home = home_cpus(node, granted); home.intersects(node.allowed_cpus))
            node.keep_to(node.allowed_cpus & home);
}

LocalRankUse RankState::local_rank_use() const {
    const bool is_open = observation.asked.find("see") == nullptr && !asked.request.keep_gpus &&
                         asked.request.ranks != 1 && launch().moment != Moment::after_start;
    return launch().launcher != nullptr && is_open ? launch().launcher->programs.select_local_rank
                                                   : LocalRankUse::rarely;
}

}  // namespace tilebind
