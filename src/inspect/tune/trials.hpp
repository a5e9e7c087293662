#pragma once

#include <deque>
#include "tune/candidates.hpp"

namespace tilebind {

enum class RunStatus { ok, failed, stalled };
template <>
inline constexpr auto enum_names<RunStatus> = std::to_array<std::string_view>({"ok", "failed", "stalled"});

/// One run of the user's command.
struct TrialRun {
    RunStatus status = RunStatus::ok;
    double score = 0;  ///< Its seconds, or the figure that it printed.
    double speed = 0;  ///< The same, in such a way that more is better.
    double seconds = 0;
    std::uint64_t peak_bytes = 0;
    std::string log = {};
    std::string fault = {};  ///< Unless it is ok, what happened: "ended with status 3".
};

/// All runs with one set of options.
struct Trial {
    Candidates candidates;  ///< None for the default.
    std::vector<TrialRun> runs = {};

    /// Null if all went well.
    [[nodiscard]] const TrialRun* bad_run() const;
    [[nodiscard]] bool is_sound() const { return !runs.empty() && bad_run() == nullptr; }
    /// Of the runs that went well.
    [[nodiscard]] std::vector<double> all(double TrialRun::*figure) const;
    /// 0 if none went well.
    [[nodiscard]] double median(double TrialRun::*figure) const;
    [[nodiscard]] double speed() const { return median(&TrialRun::speed); }
};

/// Why a search has no answer.
enum class TuningObstacle { none, interrupted, out_of_budget, command_fails };

/// What a search came to.
struct Tuning {
    std::deque<Trial> trials = {};  ///< The default first, then the launcher alone, then the rest as they were tried.
    std::optional<int> best = {};   ///< Empty without an answer; 0 if the default is as good as any.
    TuningObstacle obstacle = TuningObstacle::none;
    Candidates untried = {};  ///< For want of budget.

    /// Of the best over another trial. Empty if either is not sound.
    [[nodiscard]] std::optional<double> gain_over(std::size_t other) const;
};

inline constexpr std::size_t default_trial = 0;
inline constexpr std::size_t alone_trial = 1;

}  // namespace tilebind
