#pragma once

#include <functional>
#include "tune/trials.hpp"

namespace tilebind {

struct TuneJob {
    std::vector<std::string> command;
    Environment environment;
    std::optional<std::string> score = {};   ///< The pattern of the figure; without one, a run's time counts.
    std::optional<double> run_seconds = {};  ///< Each run is ended after so long.
    std::optional<double> budget = {};       ///< Seconds for the whole.
    std::optional<std::string> logs = {};    ///< A new folder in the working one, unless it is set.
};

struct TuneProgress {
    int run = 0;  ///< From 1.
    std::string options;
    double seconds = 0;                  ///< Of this run so far.
    std::optional<double> seconds_left;  ///< Of the whole search; empty during the first run.
    const TrialRun* result = nullptr;    ///< Set once it has ended.
};

struct TuneOutcome {
    Tuning tuning = {};
    std::string logs = {};
    bool has_ranks_here = false;  ///< Otherwise the peak memory is only the launcher's.
    std::vector<std::string> notes = {};
    std::string no_answer = {};  ///< Why there is none.
    int signal = 0;              ///< The one that interrupted it.
};

/// Runs the command many times. `show` is called again and again meanwhile. Throws if the first run shows that the job
/// cannot be tuned as it was given.
TuneOutcome tune(const TuneJob& job, const std::function<void(const TuneProgress&)>& show);

}  // namespace tilebind
