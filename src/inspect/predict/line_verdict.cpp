#include "predict/line_verdict.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "predict/better_line.hpp"
#include "predict/read_launch.hpp"
#include "predict/side_by_side.hpp"

namespace tilebind {
namespace {

/// Where the flags fit several launchers, only what they would all do is known.
Prediction common_prediction(const Node& node, const Environment& environment, const std::vector<LaunchLine>& readings,
                             const FoundLaunch* found, std::optional<GpuChoice> choice) {
    auto first = predict(node, environment, readings.front(), found, choice);
    for (const auto& reading : std::span(readings).subspan(1)) {
        const auto other = predict(node, environment, reading, found, choice);
        const auto alike = [](const Placement& a, const Placement& b) { return a.cpus == b.cpus; };
        if (std::ranges::equal(other.placements, first.placements, alike)) continue;
        for (auto& placement : first.placements) placement.cpus = {};
        std::erase_if(first.layout.notes, [&](const std::string& note) { return !holds(other.layout.notes, note); });
        first.layout.notes.emplace_back(
            "the flags fit several launchers, which bind CPUs differently; name yours with --launcher");
        break;
    }
    return first;
}

/// The word after an unknown flag may be its value.
bool knows_the_program(const LinePart& part) {
    return part.flags.empty() || part.flags.back().meaning != Meaning::unknown || holds(part.flags.back().typed, '=') ||
           part.program.size() < 2;
}

/// The findings of another line in the launch's place. Empty if it would not run.
std::optional<std::size_t> findings_of(const Node& node, const Environment& environment, const std::string& text,
                                       const LineQuestion& question, const JudgedLaunch& before) try {
    const auto found = in_place_of(node, before.found, text);
    auto reading = read_launch(node, found, before.line.dialect).front();
    for (const auto& flag : question.flags)
        if (flag.meaning < Meaning::depth) reading.overrides.push_back(flag);
    auto placements = predict(node, environment, reading, &found, question.choice).placements;
    // A GPU that was idle stays a finding, although the plan then leaves it idle on purpose.
    if (holds(before.verdict.findings, "idle_device", &Finding::kind))
        for (auto& placement : placements) placement.job_devices = before.prediction.placements[0].job_devices;
    return audit(node, placements).findings.size();
} catch (const Error&) {
    return std::nullopt;
}

/// Only a line that can be planned, and that has fewer findings or none, is worth printing.
void add_better_line(const Node& node, const Environment& environment, const LineQuestion& question,
                     const JudgedLaunch& launch, LineVerdict& verdict) {
    const bool counts_cores = launch.line.dialect->reads_directives;
    const bool lacks_cores = counts_cores && launch.prediction.layout.lacks_cpu_count;
    // With no launcher and no finding, there is nothing for tilebind to add.
    auto fewest = std::max<std::size_t>(verdict.findings.size(), launch.line.dialect == &no_launcher ? 0 : 1);
    BetterLine best;
    for (const bool more_cores : {false, true}) {
        if (fewest == 0 || (more_cores ? !counts_cores : lacks_cores)) continue;
        auto better = better_line(node, launch, more_cores);
        const auto findings =
            better.text.empty() ? std::nullopt : findings_of(node, environment, better.text, question, launch);
        if (!findings || *findings >= fewest) continue;
        fewest = *findings;
        best = std::move(better);
    }
    verdict.better = best.text;
    append(verdict.notes, best.notes);
}

LineVerdict audit_launch(const Node& node, const Environment& environment, const LineQuestion& question,
                         const FoundLaunch* found, bool wants_better) {
    auto readings =
        found != nullptr ? read_launch(node, *found, question.dialect) : typed_launch(question.flags, question.dialect);
    std::vector<std::string_view> titles;
    for (auto& reading : readings) {
        if (found != nullptr && reading.dialect != &no_launcher) reading.overrides = question.flags;
        if (found != nullptr) inherit_settings(environment, reading);
        titles.push_back(reading.dialect->title);
    }
    auto& line = readings.front();
    auto prediction = common_prediction(node, environment, readings, found, question.choice);

    LineVerdict verdict;
    static_cast<Verdict&>(verdict) = audit(node, prediction.placements);
    std::erase_if(verdict.notes, [&](const std::string& note) { return holds(prediction.layout.notes, note); });
    for (const auto* notes : {&prediction.layout.notes, &line.notes})
        verdict.notes.insert(verdict.notes.begin(), notes->begin(), notes->end());
    append(verdict.not_judged, prediction.layout.not_judged);
    if (found != nullptr) verdict.launcher = joined(titles, " or ");
    if (wants_better && line.parts.size() == 1 && knows_the_program(line.parts[0]) && !prediction.wrappers.has_binder) {
        // Launchers' flags differ, so a line that fits several gets none added.
        if (readings.size() > 1) line.dialect = &dialect_named("mpich");
        add_better_line(node, environment, question, {line, *found, prediction, verdict, question.choice}, verdict);
    }
    verdict.only_prepares = prediction.wrappers.has_only_utilities;
    verdict.ranks = count_of(prediction.placements);
    verdict.hosts = 1;
    verdict.sample_node = node;
    verdict.sample_placements = std::move(prediction.placements);
    verdict.sample_findings = verdict.findings;
    return verdict;
}

LineVerdict unjudged_launch(const Node& node, int line, std::string why) {
    LineVerdict verdict;
    verdict.not_judged = {fmt::format("the launch in line {}", line)};
    verdict.notes = {std::move(why)};
    verdict.hosts = 1;
    verdict.sample_node = node;
    verdict.line = line;
    return verdict;
}

/// The rounds of a loop often differ only in the program's arguments.
bool says_the_same(const LineVerdict& a, const LineVerdict& b) {
    const auto same_place = [](const Placement& one, const Placement& other) {
        return std::tie(one.cpus, one.visible, one.assigned, one.threads, one.bound_memory, one.nic) ==
               std::tie(other.cpus, other.visible, other.assigned, other.threads, other.bound_memory, other.nic);
    };
    return a.not_judged == b.not_judged && std::ranges::equal(a.sample_placements, b.sample_placements, same_place);
}

/// `verdicts` go by `launches`.
std::vector<LineVerdict> distinct_verdicts(const std::vector<FoundLaunch>& launches,
                                           std::vector<LineVerdict> verdicts) {
    std::vector<LineVerdict> kept;
    std::map<std::pair<int, int>, std::vector<std::size_t>> rounds;  // The verdicts on each command of the script.
    for (std::size_t at = 0; at < launches.size(); ++at) {
        auto& earlier = rounds[{launches[at].command.line, launches[at].command.offset}];
        const auto is_same = [&](std::size_t other) { return says_the_same(kept[other], verdicts[at]); };
        if (verdicts[at].is_in_another || std::ranges::any_of(earlier, is_same)) continue;
        earlier.push_back(kept.size());
        kept.push_back(std::move(verdicts[at]));
    }
    return kept;
}

void note_defaults(const FoundLaunch& found, LineVerdict& verdict) {
    constexpr std::size_t most_named = 8;
    std::vector<std::string> names;
    for (const auto& name : found.variables->defaulted)
        if (names.size() <= most_named) names.push_back(names.size() < most_named ? '$' + name : "others");
    if (!names.empty())
        verdict.notes.push_back(
            printable(fmt::format("the script's own defaults are taken for {}", fmt::join(names, ", "))));
}

ScriptVerdict audit_text(const Node& node, const Environment& environment, const LineQuestion& question,
                         const std::string& text, SavedScripts* saved) {
    constexpr std::size_t most_better_lines = 16;  // Each is audited in turn.
    const auto script = read_job_script(node, environment, text, saved);
    if (script.launches.empty() && script.sourced)
        return {{unjudged_launch(
                    node, script.sourced->first,
                    printable(fmt::format("the script shows no launch, and {}, which may hold one, is not read",
                                          script.sourced->second)))},
                script.notes};
    if (script.launches.empty())
        refuse("{} starts no launcher and no program; give a job script or its launch line",
               holds(trim(text), '\n') ? "the script" : shown(text));
    ScriptVerdict all{{}, script.notes};
    std::optional<std::string> first_error;
    std::size_t errors = 0;
    std::set<std::pair<int, int>> commands;
    std::vector<LineVerdict> verdicts;
    for (const auto& found : script.launches) {
        const int line = found.command.line;
        const bool is_new = commands.emplace(line, found.command.offset).second;
        auto& verdict = verdicts.emplace_back();
        try {
            verdict = audit_launch(node, environment, question, &found, is_new && commands.size() <= most_better_lines);
        } catch (const Error& error) {
            if (found.is_whole_text) throw;
            if (dynamic_cast<const UnknownValue*>(&error) == nullptr && errors++ == 0)
                first_error = fmt::format("line {}: {}", line, error.what());
            verdict = unjudged_launch(node, line, error.what());
        }
        verdict.line = found.is_whole_text ? 0 : line;
        verdict.command =
            joined(found.command.words, " ", [](const Word& word) { return word_of(word.value()).typed; });
        note_defaults(found, verdict);
    }
    judge_side_by_side(node, script.launches, verdicts);
    all.launches = distinct_verdicts(script.launches, std::move(verdicts));
    if (errors == script.launches.size()) refuse("{}", first_error.value_or(""));
    if (!std::ranges::all_of(all.launches, &LineVerdict::only_prepares))
        std::erase_if(all.launches, std::mem_fn(&LineVerdict::only_prepares));
    if (script.unread_line)
        all.launches.push_back(unjudged_launch(
            node, *script.unread_line,
            fmt::format("only the first {} launches are judged; audit the rest apart", script.launches.size())));
    return all;
}

}  // namespace

ScriptVerdict audit_script(const Node& node, const Environment& environment, const LineQuestion& question) {
    if (!question.script) return {{audit_launch(node, environment, question, nullptr, false)}, {}};
    SavedScripts saved(question.read_beside);
    try {
        auto verdict =
            audit_text(node, environment, question, *question.script, question.read_beside ? &saved : nullptr);
        if (const auto paths = saved.paths(); !paths.empty())
            verdict.notes.push_back(printable(fmt::format(
                "the job is taken to run in its script's folder, and so to use the {} there", fmt::join(paths, ", "))));
        return verdict;
    } catch (const Error& error) {
        if (saved.paths().empty()) throw;
        // The job's own text may still be judged.
        auto verdict = audit_text(node, environment, question, *question.script, nullptr);
        verdict.notes.push_back(fmt::format("the scripts that the job calls are not followed: {}", error.what()));
        return verdict;
    }
}

}  // namespace tilebind
