#include "predict/line_change.hpp"

#include "base/text.hpp"
#include "plan/variables.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

using Place = Wrappers::Place;

/// The options under which each rank sees as many GPUs as it did, since its program may count on them.
std::vector<std::string> gpu_options(const Node& node, const Prediction& prediction, std::optional<GpuChoice> choice,
                                     bool opens_gpus) {
    const auto& first = prediction.placements.front();
    const bool has_own_gpus = prediction.layout.gpus_meant || prediction.wrappers.gpu_script;
    if (choice == GpuChoice::by_rank && opens_gpus && first.roots > 1) return {"--see by-rank"};
    if (choice && first.roots > 1) return {fmt::format("--keep-gpus --gpu-choice {}", name_of(*choice))};
    if (prediction.wrappers.place == Place::behind_script || prediction.program.gpus_needed > 1 ||
        first.missing_device || (first.roots > 1 && !has_own_gpus) || (!opens_gpus && has_own_gpus))
        return {"--keep-gpus"};
    std::vector<std::string> options;
    const auto seen = first.visible.value_or(std::vector<DeviceId>{});
    if (!seen.empty() && !node.card(seen[0]).parts.empty() && count_of(seen) > first.roots)
        options.emplace_back("--per card");
    if (first.roots > 1) options.push_back(fmt::format("--gpus-per-rank {}", first.roots));
    return options;
}

/// Memory that was bound follows the rank. It is only preferred, since a rank that spilled over must not run out now.
std::string memory_option(const Node& node, const Placement& rank) {
    if (rank.bound_memory.empty()) return "";
    const auto is_fast = [&](const Memory& memory) {
        return memory.kind == MemoryKind::hbm && rank.bound_memory.contains(memory.id);
    };
    return std::ranges::any_of(node.memories, is_fast) ? "--mem prefer-hbm" : "--mem prefer-local";
}

std::string binder_for(const Node& node, const Prediction& prediction, std::optional<GpuChoice> choice, bool opens_gpus,
                       bool sets_threads) {
    if (prediction.wrappers.place == Place::behind_launcher)
        return fmt::format("{} tilebind.torch{}", prediction.wrappers.module_flag,
                           sets_threads ? " --num-threads=share" : "");
    auto words = gpu_options(node, prediction, choice, opens_gpus);
    words.push_back(memory_option(node, prediction.placements.front()));
    if (sets_threads) words.emplace_back("--num-threads share");
    words.emplace_back("--");
    std::erase(words, "");
    return "tilebind run " + joined(words, " ");
}

/// Each task's share of the CPUs that go with the job's GPUs, if a step of Slurm's may have more by asking for those.
std::optional<int> larger_cpu_count(const Node& node, const Judgement& launch) {
    const auto& line = launch.line();
    const auto& prediction = launch.prediction;
    if (!line.dialect->reads_directives || line.in_background) return std::nullopt;
    const int all = std::max(1, count_of(node.working_leaves()));
    const int held = prediction.job_gpus.empty() ? all : count_of(prediction.job_gpus);
    const int cores = count_of(domains(node, Level::core)) * held / all / prediction.layout.ranks;
    const int cpus = cores * prediction.layout.cpus_per_core;
    return cpus > line.written_count(Meaning::cpus_per_rank).value_or(1) ? std::optional(cpus) : std::nullopt;
}

/// Whether a finding goes back to this variable.
bool is_at_fault(const Verdict& verdict, std::string_view name, const LineChange& change) {
    if (subject_of(name) == affects::network || name == "NCCL_IB_HCA") return has_finding(verdict, "far_nic");
    const bool hides = name.ends_with("_VISIBLE_DEVICES") || name == variable::ze_mask || name == variable::selector;
    return hides && change.opens_gpus && (has_finding(verdict, "no_device") || has_finding(verdict, "idle_device"));
}

std::string name_in(const Word& assignment) { return assignment.text.substr(0, assignment.text.find('=')); }

/// Open MPI's --map-by also spreads the ranks over the nodes, and binds only with PE=.
bool spreads_ranks(const LaunchLine& line, const Flag& flag) {
    return line.dialect->ranks_per_node != nullptr &&
           (flag.meaning == Meaning::map_by || flag.meaning == Meaning::depth);
}

bool must_go(const LaunchLine& line, const Flag& flag, const Verdict& verdict, const LineChange& change) {
    if (flag.meaning == Meaning::cpus_per_rank || flag.meaning == Meaning::cpus_per_gpu) return change.cpus.has_value();
    if (change.binder.empty() || is_no_binding(flag)) return false;
    switch (flag.meaning) {
        case Meaning::depth:
        case Meaning::cpu_bind:
        case Meaning::bind_to:
        case Meaning::mem_bind: return true;
        case Meaning::map_by: return !spreads_ranks(line, flag) || has_text(lower(flag.value.text), "pe=");
        case Meaning::gpu_bind: return change.opens_gpus;
        case Meaning::gpus_per_rank: return change.opens_gpus && !line.dialect->allocates;
        case Meaning::variable:
        case Meaning::own_variable:
            return holds(flag.value.text, '=') && is_at_fault(verdict, name_in(flag.value), change);
        default: return false;
    }
}

struct Removal {
    std::string name;
    std::vector<int> places;
};

std::vector<Removal> removals_for(const ShellCommand& command, const Judgement& launch, const Verdict& verdict,
                                  const LineChange& change) {
    const auto& line = launch.line();
    const auto& wrappers = launch.prediction.wrappers;
    std::vector<Removal> removals;
    // Launchers differ in what they do without a flag, so a line that fits several keeps all of its own.
    for (const auto& flag : line.parts.front().flags)
        if (launch.readings.size() == 1 && must_go(line, flag, verdict, change))
            removals.push_back({flag.name, flag.places});
    if (change.binder.empty()) return removals;
    for (const auto* words : {&line.lead, &wrappers.variables})
        for (const auto& word : *words) {
            // With nothing before it, `time` would be the shell's keyword, which has other options.
            const bool guards_time =
                word.place + 1 < count_of(command.words) && command.words[word.place + 1].text == "time";
            if (is_assignment(word) && is_at_fault(verdict, name_in(word), change) && !guards_time)
                removals.push_back({name_in(word), {word.place}});
        }
    for (const auto& places : wrappers.pinning_tools)
        removals.push_back({std::string(base_name(command.words[places[0]])), places});
    if (change.opens_gpus && wrappers.gpu_script)
        removals.push_back({std::string(base_name(command.words[*wrappers.gpu_script])), {*wrappers.gpu_script}});
    return removals;
}

/// Empty if the line would no longer spread its ranks as it does.
std::optional<std::string> added_flags(const Judgement& launch, const StatementEdit& edit, const LineChange& change) {
    auto line = launch.line();
    const auto is_gone = [&](const Flag& flag) { return edit.is_removed(flag.places.at(0)); };
    Opening opening{change.opens_gpus, {}};
    for (const auto& flag : line.parts.front().flags)
        if (is_gone(flag) && spreads_ranks(line, flag)) opening.ranks_per_node = launch.prediction.layout.ranks;
    if (opening.ranks_per_node && launch.prediction.layout.guesses_nodes) return std::nullopt;
    std::erase_if(line.parts.front().flags, is_gone);
    std::vector<std::string> flags;
    if (change.cpus) flags.push_back(fmt::format("-c {}", *change.cpus));
    if (!change.binder.empty() && launch.readings.size() == 1 && line.dialect->opening_flags != nullptr)
        append(flags, line.dialect->opening_flags(line, opening));
    return joined(flags, " ");
}

/// A variable that an earlier line exports is removed for the ranks alone, since later lines may need it.
std::string unsetting_words(const LaunchLine& line, const Verdict& verdict, const LineChange& change) {
    std::string words;
    for (const auto& word : line.exported)
        if (is_assignment(word) && is_at_fault(verdict, name_in(word), change) &&
            !holds(line.lead, word.text, &Word::text))
            words += fmt::format("-u {} ", name_in(word));
    return words.empty() ? "" : "env " + words;
}

bool insert_binder(const Wrappers& wrappers, const std::string& binder, StatementEdit& edit) {
    if (wrappers.place == Place::front) return wrappers.front && edit.insert_before(*wrappers.front, binder);
    if (wrappers.program_place) return edit.insert_before(*wrappers.program_place, binder);
    return !wrappers.program.empty() && edit.insert_inside(wrappers.program[0].typed, binder);
}

}  // namespace

bool takes_binder(const Wrappers& wrappers) {
    return !wrappers.has_binder && !wrappers.may_hide_program && wrappers.unread_script.empty();
}

std::vector<LineChange> changes_for(const Node& node, const Judgement& launch, const Verdict& verdict,
                                    std::optional<GpuChoice> choice) {
    const auto& prediction = launch.prediction;
    const auto& wrappers = prediction.wrappers;
    const auto cpus = larger_cpu_count(node, launch);
    std::vector<LineChange> changes;
    // Slurm would pin ranks that run anywhere now, with no regard for the GPUs that they pick.
    const bool would_pin_blindly = holds(verdict.not_judged, "GPUs") && has_finding(verdict, "shared_cores");
    if (cpus && !would_pin_blindly) changes.push_back({cpus, ""});
    const bool picks_otherwise =
        wrappers.place == Place::behind_launcher && choice.value_or(GpuChoice::by_rank) != GpuChoice::by_rank;
    if (!takes_binder(wrappers) || picks_otherwise) return changes;
    for (const bool opens_gpus : {true, false})
        for (const bool sets_threads : {false, true}) {
            if (sets_threads && !has_finding(verdict, "too_many_threads")) continue;
            const auto binder = binder_for(node, prediction, choice, opens_gpus, sets_threads);
            changes.push_back({std::nullopt, binder, opens_gpus});
            if (cpus) changes.push_back({cpus, binder, opens_gpus});
        }
    return changes;
}

std::optional<ChangedLine> changed_line(std::string_view script, const ShellCommand& command, const Judgement& launch,
                                        const Verdict& verdict, const LineChange& change) {
    const auto& line = launch.line();
    const auto& wrappers = launch.prediction.wrappers;
    ChangedLine changed{{script, command}, {}, "", change.binder};
    auto& edit = changed.edit;
    const auto removals = removals_for(command, launch, verdict, change);
    edit.remove(transformed(removals, &Removal::places));
    for (const auto& [name, places] : removals)
        if (edit.is_removed(places[0]) && name != "-c" && name != "--cpus-per-task") add_once(changed.dropped, name);
    const auto flags = added_flags(launch, edit, change);
    if (!flags) return std::nullopt;
    changed.flags = *flags;
    if (!flags->empty()) {
        const auto& own = line.parts.front().flags;
        if (!edit.insert_after(own.empty() ? line.lead.back().place : own.back().places.back(), *flags))
            return std::nullopt;
    }
    if (change.binder.empty()) return changed;
    if (wrappers.place == Place::front) changed.binder.insert(0, unsetting_words(line, verdict, change));
    if (!insert_binder(wrappers, changed.binder, edit)) return std::nullopt;
    return changed;
}

}  // namespace tilebind
