#pragma once

#include "tune/trials.hpp"

namespace tilebind {

/// What the search needs of the world, so that its tests need no clock.
class Testbed {
  public:
    Testbed() = default;
    Testbed(const Testbed&) = delete;
    Testbed& operator=(const Testbed&) = delete;
    virtual ~Testbed() = default;

    /// A run that takes longer than `patience` seconds has stalled. It is empty if an interrupt or the budget ends it.
    /// `runs_left` is a guess, and includes this one.
    virtual std::optional<TrialRun> run(const Candidates& candidates, double patience, int runs_left) = 0;
    [[nodiscard]] virtual double seconds_left() const = 0;
    [[nodiscard]] virtual bool is_interrupted() const = 0;
};

/// With fewer, no candidate could be tried and confirmed.
inline constexpr int fewest_runs = 7;

/// Finds the fastest options, given the default's first run.
///
/// 1. It runs the launcher alone, and each candidate by itself.
/// 2. If one gains, it adds the best candidate for each other choice in turn, and keeps those that gain again. That
///    includes some that did nothing alone: MPS shows no gain while a thread pool holds the program back.
/// 3. The fastest so far was picked for its luck too. So it and the default take turns in fresh runs, until
///    `compare_speeds` decides. Where the default fails, the launcher alone takes its place.
Tuning search_options(Testbed& testbed, const TrialRun& first, const Candidates& candidates);

}  // namespace tilebind
