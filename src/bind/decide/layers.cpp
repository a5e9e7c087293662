#include "decide/layers.hpp"

#include "base/text.hpp"
#include "decide/method.hpp"
#include "decide/rebinding.hpp"
#include "launchers/rank.hpp"
#include "plan/defaults.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

Environment users_variables(const Situation& situation) {
    auto environment = situation.environment;
    if (!situation.has_users_thread_count) environment.unset("OMP_NUM_THREADS");
    return environment;
}

/// Drops what cannot work on this node, or at this moment.
void fit_to_process(const Situation& situation, Options& options) {
    auto& request = options.request;
    if (request.mps && options.is_default("mps")) {
        options.notes.push_back(fmt::format("--mps, from {}, is dropped: it starts a daemon, so it must be typed",
                                            options.find("mps")->source));
        request.mps = false;
    }
    if (request.mps && cuda_cards(situation.node).empty()) request.mps = false;
    if (situation.launch().moment == Moment::after_start) request.nic = false;
    if (situation.node.from_other_host) request.portable = true;
}

/// A part that has been taken is no default that could still give way.
void take_part(const FarmPart& part, Options& options) {
    options.request.any_part.reset();
    options.request.part = part.number;
    options.request.parts = part.count;
    options.request.slices = part.slices;
    if (options.is_default("part"))
        std::erase_if(options.settings, [](const Setting& one) { return one.name == "part"; });
}

/// A program whose arguments name several GPUs keeps them, unless the user has said what it is to get.
void keep_programs_gpus(const ProgramTraits& program, Options& options) {
    const auto is_about_gpus = [](const RequestOption& option) {
        return (option.effects & (affects::devices | affects::view)) != 0;
    };
    const auto settles_gpus = [&](const RequestOption& option) {
        return is_about_gpus(option) && options.is_typed(option.name);
    };
    auto& request = options.request;
    if (program.gpus_needed > 1 && !request.keep_gpus && std::ranges::none_of(request_options(), settles_gpus)) {
        request = without_options(request, is_about_gpus);
        // A node's only rank keeps them anyway.
        if (request.ranks == 1) return;
        request.keep_gpus = true;
        // The user typed the program's arguments, so this cannot give way.
        options.settings.insert(options.settings.begin(), {"keep-gpus", "true"});
    }
    const bool rule_tells_gpu = program.rule && (request.ranks != 1 || program.rule->numbers.size() == 1);
    if (request.keep_gpus && !request.gpu_choice && rule_tells_gpu) request.gpu_choice = program.rule->choice;
}

/// Leaves a program the CPUs, the thread count and the network that it sees to itself.
void keep_programs_own(const Situation& situation, Options& options) {
    const auto& program = situation.program;
    const bool has_fixed_places = situation.call().has_fixed_places;
    const std::string source(has_fixed_places ? "OpenMP's places" : "the program");
    const auto drop_defaults = [&](Names names) {
        options.drop_defaults([&](const RequestOption& option) { return is_among(option.name, names); });
    };
    const bool asks_for_count = asks_for_thread_count(options.request) || options.request.threads != Threads::none;
    const bool has_count = (asks_for_count && !program.counts_threads) || situation.environment.has("OMP_NUM_THREADS");
    const bool would_crowd_its_share = program.counts_machine && !has_count;
    if ((program.pins_itself || has_fixed_places || would_crowd_its_share) && options.find("keep-cpus") == nullptr) {
        drop_defaults({"cpus", "reserve", "cores-per-rank", "smt", "share-cores", "threads", "num-threads"});
        options.offer_default("keep-cpus", "true", source);
    }
    if (program.counts_threads && !options.is_typed("num-threads"))
        options.offer_default("num-threads", "keep", source);
    if (program.starts_ranks) {
        // Each rank that it starts would take a thread count or a NIC that was meant for all of them together.
        drop_defaults({"num-threads", "threads"});
        if (!options.is_typed("nic")) options.offer_default("nic", "none", source);
    }
}

/// Programs under some launchers choose device LOCAL_RANK, which a mask of one device lacks.
void show_gpus_by_rank(const Situation& situation, Options& options) {
    const auto& call = situation.call();
    if (call.is_torch_script && !call.asked.is_typed("see") && !options.request.keep_gpus)
        options.offer_default("see", "by-rank", "tilebind.torch");
    else if (local_rank_use(situation, options.request) == LocalRankUse::always)
        options.offer_default("see", "by-rank", situation.rank.launcher + ", whose programs select device LOCAL_RANK");
}

void run_without_gpus(const Launcher& launcher, Options& options) {
    auto& request = options.request;
    const auto message =
        fmt::format("this job asked for no GPU; give {} {} for some", launcher.name, launcher.gpus.flags);
    if (request.strict || options.is_typed("per") || options.is_typed("gpus") || options.is_typed("gpus-per-rank"))
        refuse("{}", message);
    if (request.cpu_only.size() < request.ranks) options.notes.push_back(message);
    for (int rank = 0; rank < request.ranks; ++rank) request.cpu_only.insert(rank);
}

/// GPUs that were asked of a scheduler task by task go to each task, and a job that asked for none runs without.
void follow_jobs_request(const Situation& situation, const Launcher& launcher, Options& options) {
    const int each = number_from(situation.launch().variables, launcher_answer::gpus_per_rank).value_or(0);
    const int granted = count_of(granted_leaves(situation.inherited));
    if (each > 1 && granted >= each && !has_option(options.request, affects::devices)) {
        set_option(options.request, "gpus-per-rank", std::to_string(each));
        options.settings.push_back(
            {"gpus-per-rank", std::to_string(each), fmt::format("the job's request to {}", launcher.name)});
    }
    const bool asked_for_none = each == 0 && granted == 0 && launcher.gpus.none_asked.shows_in(situation.environment);
    if (asked_for_none && !situation.node.working_leaves().empty()) run_without_gpus(launcher, options);
}

/// Under torchrun it is usual for one worker to prepare the data while the others wait. With one thread each, the
/// workers do not crowd each other on shared cores.
void share_cores_among_workers(const Situation& situation, const Launcher& launcher, Options& options) {
    const auto& request = options.request;
    const bool keeps_count = holds(std::array{keep_threads, 1}, request.num_threads.value_or(1));
    const bool has_one_thread =
        launcher.programs.get_one_thread && situation.environment.get("OMP_NUM_THREADS") == "1" && keeps_count;
    const auto& node = situation.node;
    // A pin of the user's own is all that the rank is allowed, and is a pin nonetheless.
    const bool is_pinned =
        keeps_to_pins(situation) || (node.is_this_machine && !situation.launch().pinned.contains(node.allowed_cpus));
    if (has_one_thread && !is_pinned && request.ranks != 1 && situation.call().asked.find("share-cores") == nullptr)
        options.offer_default("share-cores", "true", situation.rank.launcher);
}

}  // namespace

Options layered_options(const Situation& situation, const std::optional<FarmPart>& part) {
    auto options = situation.call().asked;
    options.request.ranks = situation.ranks;
    validate(options.request);
    if (part && !part->is_free)
        options.notes.emplace_back("no part is free now, so a real run would wait; this shows the first");
    if (situation.is_bound)
        options = over_outer_binding(situation.outer, options);
    else
        options = yielding_to(users_variables(situation), std::move(options));

    fit_to_process(situation, options);
    if (situation.is_farm_task) options.request.one_of_many = true;
    if (part) take_part(*part, options);

    if (!situation.is_bound && !situation.is_farm_task) keep_programs_gpus(situation.program, options);
    keep_programs_own(situation, options);
    // The first binding has followed the launch already.
    if (situation.is_bound) return options;

    show_gpus_by_rank(situation, options);
    if (const auto* launcher = situation.launch().launcher) {
        follow_jobs_request(situation, *launcher, options);
        share_cores_among_workers(situation, *launcher, options);
    }
    options.request = with_kept_gpus(options.request, situation.inherited);
    return options;
}

LocalRankUse local_rank_use(const Situation& situation, const Request& request) {
    const auto& launch = situation.launch();
    const bool is_settled = situation.call().asked.find("see") != nullptr || request.keep_gpus || request.ranks == 1 ||
                            launch.moment == Moment::after_start;
    return launch.launcher == nullptr || is_settled ? LocalRankUse::rarely
                                                    : launch.launcher->programs.select_local_rank;
}

}  // namespace tilebind
