#include "predict/launch_verdict.hpp"

#include "audit/inquiry.hpp"
#include "base/text.hpp"
#include "predict/read_launch.hpp"

namespace tilebind {
namespace {

bool has_any_finding(const Verdict& verdict, Names kinds) {
    return std::ranges::any_of(kinds, [&](std::string_view kind) { return has_finding(verdict, kind); });
}

/// Where the flags can be read in several ways, only what they all come to is known.
Prediction common_prediction(const Node& node, const Environment& environment, const std::vector<LaunchLine>& readings,
                             const FoundLaunch* found, std::optional<GpuChoice> choice) {
    const auto& open_flag = readings.front().open_flag;
    const auto unknown_program = [&] {
        return UnknownProgram(
            fmt::format("{0} is no flag that tilebind knows, so the word behind it may be its value or the program; "
                        "write {0}=VALUE, or audit the job without it",
                        printable(open_flag)));
    };
    const auto predicted = [&](const LaunchLine& reading) {
        try {
            return predict(node, environment, reading, found, choice);
        } catch (const Error&) {
            if (open_flag.empty()) throw;
            throw unknown_program();
        }
    };
    auto first = predicted(readings.front());
    for (const auto& reading : std::span(readings).subspan(1)) {
        const auto other = predicted(reading);
        if (reading.dialect == readings.front().dialect) {
            if (!are_placed_alike(other.placements, first.placements) ||
                other.layout.not_judged != first.layout.not_judged)
                throw unknown_program();
            continue;
        }
        const auto alike = [](const Placement& a, const Placement& b) { return a.cpus == b.cpus; };
        if (std::ranges::equal(other.placements, first.placements, alike)) continue;
        for (auto& placement : first.placements) placement.cpus = {};
        std::erase_if(first.layout.notes, [&](const std::string& note) { return !holds(other.layout.notes, note); });
        std::erase_if(first.layout.assumptions,
                      [&](const Assumption& one) { return !holds(other.layout.assumptions, one); });
        first.layout.note("the flags fit several launchers, which bind CPUs differently; name yours with --launcher");
        break;
    }
    return first;
}

/// The rules know only the ranks, so some of their notes repeat a better one or do not apply to this job.
std::vector<std::string_view> needless_topics(const Node& node, const Judgement& launch, const FoundLaunch* found) {
    const auto& line = launch.line();
    const auto& prediction = launch.prediction;
    std::vector<std::string_view> quiet;
    const bool gives_reason = !prediction.layout.notes.empty() || !line.notes.empty();
    if (gives_reason || node.lacks_cpus) quiet.push_back(topic::unknown_cpus);
    if (gives_reason && !line.is_typed) quiet.push_back(topic::unknown_gpus);
    if (!prediction.wrappers.unread_script.empty()) quiet.push_back(topic::own_choice);
    if (!prediction.job_gpus.empty() || line.in_background) quiet.push_back(topic::plan);
    // No option of tilebind's gives a rank the cores that its job or its step does not hold.
    if (found != nullptr && (line.dialect->allocates || line.in_background || found->job->cpus))
        quiet.push_back(topic::idle_cores);
    return quiet;
}

}  // namespace

bool has_finding(const Verdict& verdict, std::string_view kind) {
    return holds(verdict.findings, kind, &Finding::kind);
}

bool are_placed_alike(const std::vector<Placement>& one, const std::vector<Placement>& other) {
    return std::ranges::equal(one, other, [](const Placement& a, const Placement& b) {
        return std::tie(a.cpus, a.visible, a.assigned, a.threads, a.bound_memory, a.nic) ==
               std::tie(b.cpus, b.visible, b.assigned, b.threads, b.bound_memory, b.nic);
    });
}

Verdict verdict_on(const Node& node, const Judgement& launch, const FoundLaunch* found,
                   const std::vector<Placement>& placements, std::vector<std::string_view> quiet) {
    const auto& layout = launch.prediction.layout;
    append(quiet, needless_topics(node, launch, found));
    auto verdict = audit_quietly(node, placements, std::move(quiet));
    append(verdict.not_judged, layout.not_judged);
    auto notes = launch.line().notes;
    for (const auto& note : layout.notes) add_once(notes, note);
    for (const auto& note : verdict.notes) add_once(notes, note);
    const bool lacks_gpus = has_any_finding(verdict, {"no_device", "shared_device", "idle_device"});
    const bool blames_gpus = lacks_gpus || has_finding(verdict, "far_device");
    for (const auto& [text, is_gpu_choice] : layout.assumptions)
        if (is_gpu_choice ? blames_gpus : !verdict.findings.empty()) notes.push_back(text);
    if (found != nullptr && found->sources_unread_file && lacks_gpus)
        notes.emplace_back("a file that the script sources is not read; add any GPU variable that it sets");
    verdict.notes = std::move(notes);
    return verdict;
}

Judgement LaunchJudge::judge_anew(const FoundLaunch* found) const {
    Judgement launch;
    launch.readings = found != nullptr ? read_launch(node_, *found, question_.dialect)
                                       : typed_launch(question_.flags, question_.dialect);
    for (auto& reading : launch.readings) {
        if (found != nullptr && reading.dialect != &no_launcher) reading.overrides = question_.flags;
        if (found != nullptr) inherit_settings(environment_, reading);
    }
    launch.prediction = common_prediction(node_, environment_, launch.readings, found, question_.choice);
    launch.verdict = verdict_on(node_, launch, found, launch.prediction.placements);
    return launch;
}

const Judgement& LaunchJudge::judge(const FoundLaunch* found) {
    const auto key = found == nullptr ? ""
                                      : fmt::format("{} {} {}", found->key, found->command.in_background,
                                                    joined(found->dialects, " ", &Dialect::name));
    if (const auto known = judged_.find(key); known != judged_.end()) return known->second;
    return judged_.emplace(key, judge_anew(found)).first->second;
}

}  // namespace tilebind
