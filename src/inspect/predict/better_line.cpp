#include "predict/better_line.hpp"

#include "base/text.hpp"
#include "plan/variables.hpp"
#include "predict/unknown_programs.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

bool has_finding(const Verdict& verdict, std::string_view kind) {
    return holds(verdict.findings, kind, &Finding::kind);
}

/// Whether a finding goes back to this NAME=VALUE.
bool is_at_fault(const Verdict& verdict, std::string_view assignment) {
    const auto name = assignment.substr(0, assignment.find('='));
    if (const auto* row = binding_variable(name); row != nullptr && sizes_a_pool(*row))
        return has_finding(verdict, "too_many_threads");
    if (subject_of(name) == affects::network || name == "NCCL_IB_HCA") return has_finding(verdict, "far_nic");
    const bool hides = name.ends_with("_VISIBLE_DEVICES") || name == variable::ze_mask || name == variable::selector;
    return hides && (has_finding(verdict, "no_device") || has_finding(verdict, "idle_device"));
}

bool binds(Meaning meaning) {
    return meaning >= Meaning::depth && meaning <= Meaning::other_gpus && meaning != Meaning::distribution;
}

std::vector<std::string> kept_lead(const LaunchLine& line, const Verdict& verdict, const std::string& earlier_stages) {
    const auto is_dropped = [&](const Word& word) {
        const auto name = word.text.substr(0, word.text.find('='));
        return is_assignment(word) &&
               (is_at_fault(verdict, name) || binds(meaning_of_setting(*line.dialect->syntax, name)) ||
                name.starts_with("I_MPI_PIN"));
    };
    std::vector<std::string> words;
    for (const auto& word : line.exported) {
        if (!holds(line.lead, word.text, &Word::text) && is_dropped(word))
            words.push_back(fmt::format("unset {};", word.text.substr(0, word.text.find('='))));
    }
    words.push_back(earlier_stages);
    words.emplace_back(line.dialect->opening_variable);
    for (const auto& word : line.lead)
        if (!is_dropped(word)) words.push_back(word.typed);
    return words;
}

/// The options under which a program that picks its own GPU still finds it. Empty if it can do with one of its own.
std::string choice_options(const JudgedLaunch& launch, std::vector<std::string>& notes) {
    const auto& [layout, wrappers, placements, program, job_gpus] = launch.prediction;
    if (wrappers.place == Wrappers::Place::behind_script) return "--keep-gpus";
    if (launch.choice == GpuChoice::by_rank) return "--see by-rank";
    if (launch.choice) return fmt::format("--keep-gpus --gpu-choice {}", name_of(*launch.choice));
    const bool sees_several =
        placements[0].roots > 1 && !layout.gpus_meant && !wrappers.lost_binder && !wrappers.has_gpu_script;
    if (program.gpus_needed > 1 || (sees_several && placements.size() == 1)) return "--keep-gpus";
    if (!sees_several || program.rule) return "";
    // Frameworks such as Lightning and JAX count on all GPUs, and the line does not show them.
    const bool keeps = mentions_python(wrappers.program) || wrappers.has_unread_script;
    notes.emplace_back(
        keeps
            ? "the line with tilebind keeps the GPUs that the program sees, and takes rank r to pick GPU r; if the "
              "program always takes the first, drop --keep-gpus"
            : "the line with tilebind shows each rank one GPU; if the program needs to see them all, add --keep-gpus");
    return keeps ? "--keep-gpus" : "";
}

std::vector<std::string> run_options_for(const Node& node, const JudgedLaunch& launch,
                                         std::vector<std::string>& notes) {
    const auto& prediction = launch.prediction;
    std::vector<std::string> options{choice_options(launch, notes)};
    const auto& first = prediction.placements.front();
    const auto used = first.assigned.empty() ? first.visible.value_or(std::vector<DeviceId>{}) : first.assigned;
    const bool own_gpus = prediction.wrappers.has_gpu_script || prediction.layout.gpus_meant || !first.assigned.empty();
    if (own_gpus && !used.empty() && !options[0].starts_with("--keep-gpus")) {
        const bool by_card = !node.card(used[0]).parts.empty() && (used[0].part < 0 || count_of(used) > first.roots);
        if (by_card) options.insert(options.begin(), "--per card");
        if (first.roots > 1 && prediction.layout.gpus_meant && !launch.choice && !prediction.program.rule)
            options.push_back(fmt::format("--gpus-per-rank {}", first.roots));
    }
    if (holds(options, "") && has_finding(launch.verdict, "hidden_peers")) options.emplace_back("--see job");
    const auto is_fast = [&](const Memory& memory) {
        return memory.kind == MemoryKind::hbm && first.bound_memory.contains(memory.id);
    };
    if (!first.bound_memory.empty())
        options.emplace_back(std::ranges::any_of(node.memories, is_fast) ? "--mem hbm" : "--mem local");
    std::erase(options, "");
    return options;
}

/// Each rank's share of the cores that go with the job's GPUs.
int cores_for_each(const Node& node, const Prediction& prediction) {
    const int all = std::max(1, count_of(node.working_leaves()));
    const int held = prediction.job_gpus.empty() ? all : count_of(prediction.job_gpus);
    return std::max(1, count_of(domains(node, Level::core)) * held / all / prediction.layout.ranks) *
           prediction.layout.cpus_per_core;
}

/// The command with `binder` before its program, which may stand inside a quoted script. Empty if it is not there.
std::string with_binder_inside(const Wrappers& wrappers, const std::string& binder) {
    if (wrappers.program.empty()) return "";
    auto words = transformed(wrappers.kept, &Word::typed);
    const auto is_same = [](const Word& a, const Word& b) { return a.text == b.text; };
    const auto& program = wrappers.program;
    if (program.size() < words.size() &&
        std::equal(program.rbegin(), program.rend(), wrappers.kept.rbegin(), is_same)) {
        words.insert(words.end() - count_of(program), binder);
        return joined(words, " ");
    }
    auto text = joined(words, " ");
    const auto start = ' ' + program[0].typed + (program.size() > 1 ? ' ' + program[1].typed : "");
    const auto at = text.find(start);
    return at == std::string::npos || at != text.rfind(start) ? "" : text.insert(at, ' ' + binder);
}

std::string bound_command(const Node& node, const JudgedLaunch& launch, std::vector<std::string>& notes) {
    const auto& wrappers = launch.prediction.wrappers;
    if (wrappers.place == Wrappers::Place::behind_launcher) {
        notes.emplace_back("the line with tilebind needs its Python package where the workers run");
        return launch.choice.value_or(GpuChoice::by_rank) != GpuChoice::by_rank
                   ? ""
                   : with_binder_inside(wrappers, fmt::format("{} tilebind.torch", wrappers.module_flag));
    }
    auto options = run_options_for(node, launch, notes);
    options.emplace_back("--");
    auto text = fmt::format("tilebind run {}", fmt::join(options, " "));
    if (wrappers.place == Wrappers::Place::behind_script) return with_binder_inside(wrappers, text);
    for (const auto& word : wrappers.kept) text += ' ' + word.typed;
    return wrappers.kept.empty() ? text + " ./app" : text;
}

}  // namespace

BetterLine better_line(const Node& node, const JudgedLaunch& launch, bool more_cores) {
    const auto& [line, found, prediction, verdict, choice] = launch;
    BetterLine better;
    const auto command = bound_command(node, launch, better.notes);
    if (command.empty()) return {};
    auto words = kept_lead(line, verdict, std::string(trim(found.command.before)));
    for (const auto& flag : line.parts.front().flags) {
        const bool sets_variable = flag.meaning == Meaning::variable || flag.meaning == Meaning::own_variable;
        const bool hands_out = flag.meaning == Meaning::gpus_per_rank && !line.dialect->allocates;
        const bool counts_cpus = flag.meaning == Meaning::cpus_per_rank || flag.meaning == Meaning::cpus_per_gpu;
        if (!binds(flag.meaning) && !hands_out && !(more_cores && counts_cpus) &&
            !(sets_variable && is_at_fault(verdict, flag.value.text)))
            words.push_back(flag.typed);
    }
    if (more_cores) {
        const int cores = cores_for_each(node, prediction);
        words.push_back(fmt::format("-c {}", cores));
        if (found.job->cpus)
            better.notes.push_back(fmt::format(
                "the line with tilebind needs a job that has those cores: add `#SBATCH --cpus-per-task={}`", cores));
    }
    if (line.dialect->opening_flags != nullptr)
        words.push_back(line.dialect->opening_flags(node, line, prediction.layout));
    std::vector<std::string> variables;
    for (const auto& word : prediction.wrappers.variables)
        if (!is_at_fault(verdict, word.text)) variables.push_back(word.typed);
    if (!variables.empty()) words.push_back(fmt::format("env {}", fmt::join(variables, " ")));
    words.push_back(command + found.command.after);
    if (line.in_background) words.emplace_back("&");
    std::erase(words, "");
    better.text = joined(words, " ");
    return better;
}

}  // namespace tilebind
