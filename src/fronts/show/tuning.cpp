#include "show/tuning.hpp"

#include <cmath>

#include "base/text.hpp"
#include "show/json_values.hpp"
#include "show/tables.hpp"

namespace tilebind {
namespace {

/// Three digits, and no exponent for the usual sizes.
std::string figure(double value) { return value >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:#.3g}", value); }

std::string score_text(double score, bool is_timed) { return figure(score) + (is_timed ? " s" : ""); }

std::string duration_text(double seconds) {
    constexpr int minute = 60;
    return seconds < 2 * minute ? fmt::format("{:.0f} s", std::ceil(seconds))
                                : fmt::format("{:.0f} min", seconds / minute);
}

std::string label_of(const std::string& options) {
    if (options.empty()) return "the default";
    return options == "--off" ? "--off (the launcher alone)" : options;
}

std::uint64_t peak_of(const Trial& trial) { return std::ranges::max(transformed(trial.runs, &TrialRun::peak_bytes)); }

std::string memory_text(std::uint64_t bytes) {
    constexpr double mebibyte = 1 << 20;
    constexpr double gibibyte = 1 << 30;
    const auto size = static_cast<double>(bytes);
    return size < gibibyte ? fmt::format("{:.0f} MiB", std::ceil(size / mebibyte))
                           : fmt::format("{:.1f} GiB", size / gibibyte);
}

std::string bar_of(double fraction, std::string_view piece) {
    constexpr int longest = 20;
    return joined(std::vector(std::max(1L, std::lround(fraction * longest)), piece), "");
}

std::string conclusion(const Tuning& tuning) {
    if (!tuning.best) return "";
    const auto options = typed_text(tuning.trials[*tuning.best].candidates);
    const auto over_default = tuning.gain_over(default_trial);
    const auto over_alone = tuning.gain_over(alone_trial);
    if (options.empty())
        return fmt::format(
            "The default is as good as any.{}\n",
            over_alone ? fmt::format(" It runs at {:.2f} times the speed of the launcher alone.", *over_alone) : "");
    std::vector<std::string> gains;
    if (over_default) gains.push_back(fmt::format("{:.2f} times as fast as the default", *over_default));
    if (over_alone && options != "--off")
        gains.push_back(fmt::format("{:.2f} times as fast as the launcher alone", *over_alone));
    return fmt::format("Add `{}` to `tilebind run`, or to TILEBIND_OPTIONS.{}\n", options,
                       gains.empty() ? "" : fmt::format("\nThat is {}.", fmt::join(gains, ", and ")));
}

Json number_or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

}  // namespace

std::string progress_line(const TuneProgress& progress, bool is_timed) {
    const auto start = fmt::format("run {}, {}: ", progress.run, label_of(progress.options));
    if (const auto* result = progress.result)
        return start + (result->status == RunStatus::ok ? score_text(result->score, is_timed) : result->fault);
    const auto rest =
        progress.seconds_left ? fmt::format("; about {} left", duration_text(*progress.seconds_left)) : "";
    return start + duration_text(progress.seconds) + rest;
}

std::string tuning_table(const TuneOutcome& outcome, bool is_timed, std::string_view bar) {
    auto trials = transformed(outcome.tuning.trials, [](const Trial& trial) { return &trial; });
    if (trials.empty()) return "";
    const auto sound_speed = [](const Trial* trial) { return trial->is_sound() ? trial->speed() : 0; };
    std::ranges::stable_sort(trials, std::greater(), sound_speed);
    std::vector<std::vector<std::string>> rows{
        {"Options", "Runs", "Median", "Range", outcome.has_ranks_here ? "Peak memory" : "", "Speed"}};
    for (const auto* trial : trials) {
        const auto label = label_of(typed_text(trial->candidates));
        const auto runs = std::to_string(trial->runs.size());
        if (const auto* bad = trial->bad_run()) {
            rows.push_back({label, runs, std::string(name_of(bad->status)), "", "", "see " + printable(bad->log)});
            continue;
        }
        const auto [least, most] = std::ranges::minmax(trial->all(&TrialRun::score));
        rows.push_back({label, runs, score_text(trial->median(&TrialRun::score), is_timed),
                        trial->runs.size() > 1 ? fmt::format("{} to {}", figure(least), figure(most)) : "",
                        outcome.has_ranks_here ? memory_text(peak_of(*trial)) : "",
                        bar_of(trial->speed() / trials[0]->speed(), bar)});
    }
    return fmt::format("{}\n{}The program's output is in {}.\n", aligned(rows), conclusion(outcome.tuning),
                       printable(outcome.logs));
}

std::string tuning_json(const TuneOutcome& outcome) {
    const auto& tuning = outcome.tuning;
    auto trials = Json::array();
    for (const auto& trial : tuning.trials) {
        const auto* bad = trial.bad_run();
        trials.push_back({{"options", typed_text(trial.candidates)},
                          {"status", name_of(bad != nullptr ? bad->status : RunStatus::ok)},
                          {"scores", trial.all(&TrialRun::score)},
                          {"peak_memory_bytes", outcome.has_ranks_here ? Json(peak_of(trial)) : Json()},
                          {"logs", transformed(trial.runs, &TrialRun::log)}});
    }
    Json best;
    if (tuning.best)
        best = {{"options", typed_text(tuning.trials[*tuning.best].candidates)},
                {"gain_over_default", number_or_null(tuning.gain_over(default_trial))},
                {"gain_over_alone", number_or_null(tuning.gain_over(alone_trial))}};
    return dumped({{"trials", trials}, {"best", best}, {"notes", outcome.notes}});
}

}  // namespace tilebind
