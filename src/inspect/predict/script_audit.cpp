#include "predict/script_audit.hpp"

#include "audit/inquiry.hpp"
#include "base/text.hpp"
#include "predict/better_line.hpp"
#include "predict/read_launch.hpp"

namespace tilebind {
namespace {

/// Each is audited in its turn.
constexpr std::size_t most_better_lines = 16;

std::pair<int, int> command_place(const LaunchGroup& group) {
    const auto& command = group.members.front().found->command;
    return {command.line, command.offset};
}

bool only_prepares(const LaunchGroup* group) {
    const auto* launch = group->members.front().judgement;
    return launch != nullptr && launch->prediction.wrappers.has_only_utilities;
}

LineVerdict unjudged_launch(const Node& node, int line, std::string why) {
    auto verdict = line_verdict(node, {{}, {std::move(why)}, {fmt::format("the launch in line {}", line)}}, {});
    verdict.line = line;
    return verdict;
}

}  // namespace

LineVerdict line_verdict(const Node& node, Verdict verdict, std::vector<Placement> placements) {
    LineVerdict shown;
    static_cast<Verdict&>(shown) = std::move(verdict);
    shown.ranks = count_of(placements);
    shown.hosts = 1;
    shown.sample_node = node;
    shown.sample_placements = std::move(placements);
    shown.sample_findings = shown.findings;
    return shown;
}

ScriptAudit::ScriptAudit(const Node& node, const Environment& environment, const LineQuestion& question,
                         ScriptInputs inputs)
    : node_(node),
      environment_(environment),
      question_(question),
      inputs_(std::move(inputs)),
      saved_(question.read_beside),
      judge_(node, environment, question) {
    try {
        const auto& text = question.script.value();
        script_ = read_job_script(node, environment, text, starting_variables());
        if (script_.launches.empty() && !script_.sourced)
            refuse("{} starts no launcher and no program; give a job script or its launch line",
                   holds(trim(text), '\n') ? "the script" : shown(text));
        agree_on_launchers(node, script_.launches);
        judge_launches();
        choose_groups();
    } catch (const Error& error) {
        error_ = error.what();
    }
}

ShellVariables ScriptAudit::starting_variables() {
    ShellVariables variables;
    variables.withheld = &withheld_;
    if (inputs_.reads_files && question_.read_beside) variables.saved = &saved_;
    for (const auto& [name, value] : environment_.all()) {
        if (!value.empty() && !inputs_.shown.contains(name)) withheld_.values.set(name, value);
        if (name_length(name) == name.size() && name != "IFS" && is_known(value)) variables.inherit(name, value);
    }
    for (const auto& name : inputs_.doubted) {
        if (all_digits(name))
            variables.set_arguments(std::vector(9, unknown_word("$" + name)));
        else
            variables.inherit(name, unknown_word("$" + name));
    }
    return variables;
}

void ScriptAudit::judge_launches() {
    std::vector<std::string> errors;
    for (const auto& found : script_.launches) {
        auto& launch = launches_.emplace_back(JudgedLaunch{&found, nullptr});
        try {
            launch.judgement = &judge_.judge(&found);
        } catch (const UnknownProgram& error) {
            launch.error = error.what();
        } catch (const Error& error) {
            // In a line that stands alone, the reader can write in what is missing.
            if (found.is_whole_text) throw;
            launch.error = error.what();
            if (dynamic_cast<const UnknownValue*>(&error) == nullptr)
                errors.push_back(fmt::format("line {}: {}", found.command.line, error.what()));
        }
    }
    if (!errors.empty() && errors.size() == launches_.size()) refuse("{}", errors.front());
}

void ScriptAudit::choose_groups() {
    groups_ = grouped(node_, launches_);
    std::map<std::pair<int, int>, std::vector<const LaunchGroup*>> rounds;
    for (const auto& group : groups_) {
        auto& earlier = rounds[command_place(group)];
        const auto says_the_same = [&](const LaunchGroup* other) {
            return other->verdict.not_judged == group.verdict.not_judged &&
                   are_placed_alike(other->placements, group.placements);
        };
        if (std::ranges::any_of(earlier, says_the_same)) continue;
        earlier.push_back(&group);
        shown_.push_back(&group);
    }
    if (!std::ranges::all_of(shown_, only_prepares)) std::erase_if(shown_, only_prepares);
}

std::set<std::string> ScriptAudit::defaulted() const {
    std::set<std::string> names;
    for (const auto& found : script_.launches)
        names.insert(found.variables->defaulted.begin(), found.variables->defaulted.end());
    return names;
}

bool ScriptAudit::guesses_cpu_unit() const {
    return std::ranges::any_of(launches_, [](const JudgedLaunch& launch) {
        return launch.judgement != nullptr && launch.judgement->prediction.layout.guesses_cpu_unit;
    });
}

bool ScriptAudit::places_alike(const ScriptAudit& other) const {
    return error_.has_value() == other.error_.has_value() &&
           std::ranges::equal(shown_, other.shown_, [](const LaunchGroup* a, const LaunchGroup* b) {
               return command_place(*a) == command_place(*b) &&
                      a->verdict.not_judged.size() == b->verdict.not_judged.size() &&
                      are_placed_alike(a->placements, b->placements);
           });
}

bool ScriptAudit::finds_alike(const ScriptAudit& other) const {
    return std::ranges::equal(shown_, other.shown_, [](const LaunchGroup* a, const LaunchGroup* b) {
        return std::ranges::equal(a->verdict.findings, b->verdict.findings, {}, &Finding::kind, &Finding::kind);
    });
}

std::string ScriptAudit::command_of(const FoundLaunch& found) const {
    // A value that decides the verdict may hold more than that, as a whole command with a password does. A number
    // cannot.
    const auto is_number = [&](const std::string& name) {
        return whole_number(environment_.get(name).value_or("")).has_value();
    };
    if (std::ranges::all_of(inputs_.shown, is_number))
        return joined(found.command.words, " ", [](const Word& word) { return word_of(word.value()).typed; });
    return found.command.source ? std::string(found.command.source->command.in(script_.text)) : "...";
}

LineVerdict ScriptAudit::verdict_of(const LaunchGroup& group, bool wants_better) {
    const auto& [found, judgement, error] = group.members.front();
    auto verdict = line_verdict(node_, group.verdict, group.placements);
    verdict.line = found->is_whole_text ? 0 : found->command.line;
    verdict.command = command_of(*found);
    if (judgement == nullptr) return verdict;
    std::vector<std::string_view> titles;
    for (const auto& reading : judgement->readings) add_once(titles, reading.dialect->title);
    verdict.launcher = joined(titles, " or ");
    if (!wants_better) return verdict;
    const auto better = better_line(
        judge_, {script_, question_.script.value(), launches_, groups_, environment_.has("SLURM_JOB_ID")}, group);
    verdict.better = better.text;
    verdict.replaced = better.replaced;
    verdict.advice = better.advice;
    std::vector<std::string_view> quiet;
    // The note on the better line says the same, and more.
    if (better.guesses_gpu_choice) quiet.push_back(topic::own_choice);
    // That line deals out the cores anew.
    if (!better.text.empty()) quiet.push_back(topic::idle_cores);
    if (!quiet.empty()) verdict.notes = verdict_on(node_, *judgement, found, group.placements, quiet).notes;
    append(verdict.notes, better.notes);
    return verdict;
}

ScriptVerdict ScriptAudit::verdict() {
    if (error_) refuse("{}", *error_);
    ScriptVerdict all{{}, script_.notes};
    std::set<std::pair<int, int>> advised;
    for (const auto* group : shown_) {
        const auto place = command_place(*group);
        const bool wants_better =
            !group->verdict.findings.empty() && advised.size() < most_better_lines && !advised.contains(place);
        if (wants_better) advised.insert(place);
        all.launches.push_back(verdict_of(*group, wants_better));
    }
    if (script_.launches.empty() && script_.sourced) {
        const auto& [line, file] = *script_.sourced;
        all.launches.push_back(unjudged_launch(
            node_, line,
            printable(fmt::format("the script shows no launch, and {}, which may hold one, is not read", file))));
    }
    for (const int line : script_.unread_lines)
        all.launches.push_back(unjudged_launch(
            node_, line, "the script has more unlike launches than the audit judges; audit the rest apart"));
    return all;
}

}  // namespace tilebind
