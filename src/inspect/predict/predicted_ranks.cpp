#include "predict/predicted_ranks.hpp"

#include <cctype>

#include "audit/placement.hpp"
#include "base/text.hpp"
#include "node/site.hpp"
#include "plan/variables.hpp"
#include "predict/read_launch.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// "ALL,A=1,B=2,3": a piece that is no name goes on with the value before it.
std::vector<Word> listed_variables(const Word& list) {
    std::vector<Word> words;
    for (const auto piece : split(list.text, ',')) {
        const bool is_name =
            !piece.empty() && std::isupper(static_cast<unsigned char>(piece[0])) != 0 && !holds(piece, '-');
        if (holds(piece, '='))
            words.push_back(
                {std::string(piece), "", piece.find_first_of("$`") != std::string_view::npos ? list.unexpanded : ""});
        else if (!words.empty() && !is_name)
            words.back().text += fmt::format(",{}", piece);
    }
    return words;
}

/// Without ALL, srun passes on only the variables that its --export names.
void keep_listed_counts(const Flag& flag, Environment& environment) {
    const auto names = split(flag.value.text, ',');
    for (const auto& row : binding_variables())
        if (sizes_a_pool(row) && !holds(names, "ALL") && !holds(names, "all") && !holds(names, row.name))
            environment.unset(row.name);
}

void assign_job_variables(const LaunchLine& line, Environment& environment) {
    for (const auto* flag : line.flags()) {
        const bool for_all =
            flag->meaning == Meaning::variable || (flag->meaning == Meaning::own_variable && line.parts.size() == 1);
        if (flag->meaning == Meaning::variables && !flag->places.empty()) keep_listed_counts(*flag, environment);
        if (flag->meaning == Meaning::variables || (for_all && line.is_typed)) {
            for (const auto& word : listed_variables(flag->value)) assign_variable(environment, word);
        } else if (for_all && is_assignment(flag->value)) {
            assign_variable(environment, flag->value);
        }
    }
}

bool is_masked(const Environment& environment) {
    return std::any_of(
        variable::read_by_runtimes.begin(), variable::read_by_runtimes.end(), [&](std::string_view name) {
            return environment.has(name) &&
                   (name.ends_with("_DEVICES") || name.ends_with("_MASK") || name.ends_with("_SELECTOR"));
        });
}

ProgramTraits traits_on(const Node& node, const StartingRank& rank) {
    return traits_of(rank.program, rank.environment, node.site);
}

/// The numbers of the GPUs that a rank is known to ask for, among the `seen`.
std::vector<int> asked_gpus(const StartingRank& rank, const ProgramTraits& program, int seen, int ranks,
                            LineLayout& layout) {
    // A server has no rule to pick by, since it starts a worker on each.
    if (!program.rule && program.gpus_needed > 0) return Bitmap::parse(number_run(0, program.gpus_needed)).members();
    // A lone process may start a thread for each GPU.
    if (program.rule && (ranks > 1 || program.rule->numbers.size() == 1)) {
        if (seen > 1)
            layout.assume(
                fmt::format("{} is taken to pick its GPU by its own rule; --gpu-choice states another", program.name),
                true);
        return {program.gpus_needed > seen ? program.gpus_needed - 1
                                           : chosen_number(*program.rule, seen, rank.local, ranks)};
    }
    if (program.gpus_needed > seen) return {program.gpus_needed - 1};
    // A launcher of workers sets this for the program to pick by, and so does a wrapper that stands in for one.
    const auto told = whole_number(rank.environment.get("LOCAL_RANK").value_or(""));
    if (!told || ranks == 1 || (!rank.parent && (!rank.is_in_script || seen == 1))) return {};
    if (!rank.parent)
        layout.assume("each rank is taken to use device LOCAL_RANK; --gpu-choice states another rule", true);
    return {*told};
}

void name_unknown_variables(const StartingRank& rank, LineLayout& layout) {
    const auto why = [&](const std::string& name) {
        return printable(fmt::format("{} needs the value of {}, which the text does not tell", name,
                                     word_of(rank.environment.get(name).value_or("")).unexpanded));
    };
    if (const auto name = unknown_mask(rank.environment); !name.empty()) layout.note(why(name));
    if (!is_known(rank.environment.get("OMP_NUM_THREADS").value_or("")))
        layout.leave_open("threads", why("OMP_NUM_THREADS"));
}

/// The first rank that sees no GPU tells why.
void explain_no_device(const Node& node, const Environment& environment, Prediction& prediction) {
    const auto sees_none = [](const Placement& one) { return one.visible && one.visible->empty() && !one.cpu_only; };
    if (std::ranges::any_of(prediction.placements, sees_none)) return;
    const auto traps = view(node, environment).findings;
    if (!traps.empty()) prediction.layout.note(traps.front().text());
}

Placement placed(const Node& node, const LaunchLine& line, Prediction& prediction, const StartingRank& rank,
                 int all_ranks, std::optional<GpuChoice> choice) {
    auto& layout = prediction.layout;
    const auto environment = known_variables(rank.environment);
    auto placement = placement_under(node, environment);
    placement.rank = count_of(prediction.placements);
    placement.cpus = rank.cpus;
    placement.bound_memory = rank.memory;
    placement.nic = named_nics(node, environment, rank.local);
    name_unknown_variables(rank, layout);
    const int ranks = rank.parent ? rank.parent->workers : layout.ranks;
    const auto asked = choice || placement.roots == 0
                           ? std::vector<int>{}
                           : asked_gpus(rank, traits_on(node, rank), placement.roots, ranks, layout);
    // Flags alone say nothing of the script that may follow them, and a lone rank need not use all that it sees.
    const bool sees_whole_job = !layout.gpus_meant && placement.visible == prediction.job_gpus;
    const bool is_lone_chooser = all_ranks == 1 && placement.roots > 1 && asked.empty() &&
                                 (!is_masked(environment) || sees_whole_job || rank.may_be_rebound);
    const bool untold = (line.is_typed && layout.masks.empty()) || is_lone_chooser;
    if (is_lone_chooser && !choice && !placement.planned && !rank.may_be_rebound)
        layout.note(
            fmt::format("the one process sees {} devices, and the text does not tell how many it uses; `tilebind ps` "
                        "shows that in a real launch",
                        placement.roots));
    if (!layout.gpus_known || !unknown_mask(rank.environment).empty() || (untold && !choice && !placement.planned)) {
        placement.visible.reset();
        placement.assigned.clear();
    }
    if (!placement.visible) return placement;
    if (placement.visible->empty() && !placement.cpu_only) explain_no_device(node, environment, prediction);
    if (!placement.planned) {
        if (!layout.masks.empty() && !node.working_leaves().empty()) {
            const auto vendor = node.card(node.working_leaves().front()).vendor;
            std::erase_if(*placement.visible, [&](DeviceId leaf) { return node.card(leaf).vendor != vendor; });
        }
        if (layout.gpus_meant) placement.assigned = *placement.visible;
    }
    // A plan that keeps the GPUs does not say which the job uses.
    if (placement.job_devices.empty()) {
        // Launches in the background share their node with others, and so may a command outside any job.
        const bool is_outside = line.dialect == &no_launcher && prediction.job_gpus.empty();
        placement.job_devices = line.in_background || is_outside ? *placement.visible : prediction.job_gpus;
    }
    if (choice) apply_choice(node, environment, *choice, rank.local, ranks, placement);
    if (!asked.empty() && !rank.may_be_rebound) apply_numbers(node, environment, asked, placement);
    return placement;
}

/// A script whose text is not at hand may be there to pin ranks that the launcher left on the same CPUs.
void doubt_shared_cpus(std::vector<StartingRank>& ranks) {
    const bool are_alike = std::ranges::all_of(ranks, [&](auto& rank) { return rank.cpus == ranks[0].cpus; });
    for (auto& rank : ranks)
        if (rank.may_be_rebound && are_alike && ranks.size() > 1) rank.cpus = {};
}

/// A launcher that is not the scheduler's own has what the job's script has.
Node held_by(const BatchJob& job, Node node, Environment& environment, LineLayout& layout) {
    environment = environment.with(job.mask(node, environment));
    if (job.cpus && !job.cpus->empty()) node.allowed_cpus = *job.cpus;
    for (const auto& note : job.cpu_notes) layout.note(note);
    layout.guesses_cpu_unit = job.guesses_cpu_unit;
    return node;
}

}  // namespace

Prediction predict(const Node& node, Environment environment, const LaunchLine& line, const FoundLaunch* found,
                   std::optional<GpuChoice> choice) {
    Prediction prediction;
    auto& layout = prediction.layout;
    const bool is_inside_job = found != nullptr && !line.dialect->allocates;
    const auto held = is_inside_job ? held_by(*found->job, node, environment, layout) : node;
    // A file that the script sources may load any module.
    if (found != nullptr && found->job->scheduler != BatchJob::Scheduler::none && !found->sources_unread_file)
        for (const auto& [name, value] : site_variables(site_value(node.site, site_key::variables)))
            if (!environment.has(name)) environment.set(name, value);
    if (found != nullptr) layout.assumptions = found->job->assumptions;
    for (const auto& word : line.exported) assign_variable(environment, word);
    const auto outer = environment;
    assign_job_variables(line, environment);
    infer_hierarchy(line, environment, layout);
    lay_out(held, environment, line, layout);
    if (is_inside_job && found->job->cpus && found->job->cpus->empty()) layout.cpus.clear();
    prediction.job_gpus = layout.job_gpus;
    if (found != nullptr && !found->job->gpus.empty()) prediction.job_gpus = found->job->leaves(node);
    std::vector<StartingRank> ranks;
    ranks.reserve(layout.ranks);
    for (int local = 0; local < layout.ranks; ++local)
        ranks.push_back({local, layout.masks.empty() ? environment : environment.with(layout.masks[local]),
                         layout.cpus.empty() ? CpuSet{} : layout.cpus[local],
                         layout.memory.empty() ? Bitmap{} : layout.memory[local]});
    const ShellVariables none;
    prediction.wrappers = run_wrappers(held, outer, line, found != nullptr ? *found->variables : none, ranks, layout);
    doubt_shared_cpus(ranks);
    prediction.program = traits_on(node, ranks.front());
    prediction.program_words = ranks.front().program;
    for (const auto& rank : ranks)
        prediction.placements.push_back(placed(node, line, prediction, rank, count_of(ranks), choice));
    return prediction;
}

std::vector<Placement> placements_of(const Node& node, const Environment& environment, const BindingLists& lists) {
    std::vector<Flag> flags;
    const auto add = [&](Meaning meaning, const char* name, const auto& value) {
        if (value) flags.push_back({meaning, name, {fmt::format("{}", *value), ""}, ""});
    };
    add(Meaning::per_node, "-n", lists.ranks);
    add(Meaning::depth, "--depth", lists.depth);
    add(Meaning::cpu_bind, "--cpu-bind", lists.cpu_bind);
    add(Meaning::gpu_bind, "--gpu-bind", lists.gpu_bind);
    add(Meaning::mem_bind, "--mem-bind", lists.mem_bind);
    return predict(node, environment, typed_launch(flags, {}).front(), nullptr, {}).placements;
}

}  // namespace tilebind
