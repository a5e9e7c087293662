#include "tune/tune.hpp"

#include <cmath>

#include "base/files.hpp"
#include "base/text.hpp"
#include "programs/programs.hpp"
#include "tune/command_runs.hpp"

namespace tilebind {
namespace {

std::string line_to_write(const TuneJob& job) {
    const auto program = traits_of(job.command, job.environment);
    if (program.starts_torchrun) return "put `env PYTHON_EXEC=tilebind-python` before torchrun";
    return "put `tilebind run --` before the program, as in `mpiexec -n 4 tilebind run -- ./app`, or set "
           "PYTHON_EXEC=tilebind-python for torchrun";
}

std::string failure_by_itself(const TrialRun& run, std::string_view last_line) {
    return fmt::format("the command fails by itself: it {}{}; see {}", run.fault,
                       last_line.empty() ? "" : " after " + shown(last_line), printable(run.log));
}

/// Throws for what no further run could mend.
void require_tunable(const TuneJob& job, const CommandRuns& runs, const TrialRun& first, bool has_ranks) {
    if (!has_ranks && first.status != RunStatus::ok && !runs.lacked_figure())
        fail(ErrorKind::failed, "{}", failure_by_itself(first, runs.last_line()));
    if (!has_ranks)
        refuse("no rank of this command uses tilebind, so there is nothing to tune; {}", line_to_write(job));
    if (runs.lacked_figure())
        refuse("the command {} that --score {} matches; compare the pattern with {}{}", first.fault,
               shown(job.score.value_or("")), printable(first.log),
               first.status == RunStatus::stalled ? ", raise --for, and see that the program flushes its output" : "");
}

std::string budget_advice(const TuneJob& job, double seconds_each, int candidates) {
    constexpr int runs_beside_candidates = 11;
    return fmt::format(
        "--budget {:g} is too small for an answer: a run takes {:.3g} s, so give about {:.0f} s, or shorten the job",
        job.budget.value_or(0), seconds_each, std::ceil(seconds_each * (candidates + runs_beside_candidates)));
}

std::string why_no_answer(const TuneJob& job, const CommandRuns& runs, const Tuning& tuning, int candidates) {
    const auto& by_default = tuning.trials[default_trial];
    if (tuning.obstacle == TuningObstacle::interrupted) return "interrupted, so there is no answer yet";
    if (tuning.obstacle == TuningObstacle::out_of_budget)
        return budget_advice(job, by_default.runs[0].seconds, candidates);
    const auto& reference = by_default.runs[0].status == RunStatus::ok ? by_default : tuning.trials.at(alone_trial);
    const auto message = failure_by_itself(reference.runs.back(), runs.last_line());
    return reference.runs.size() > 1 ? "now and then, " + message : message;
}

void note_silent_ranks(const std::vector<SurveyAnswer>& answers, std::vector<std::string>& notes) {
    const int ranks = std::ranges::max(transformed(answers, &SurveyAnswer::world_size));
    if (count_of(answers) < ranks)
        notes.push_back(
            fmt::format("only {} of {} ranks were heard from; if the others use tilebind, have the launcher pass "
                        "TILEBIND_TRIAL on to them",
                        answers.size(), ranks));
}

}  // namespace

TuneOutcome tune(const TuneJob& job, const std::function<void(const TuneProgress&)>& show) {
    if (job.run_seconds && !job.score)
        refuse("--for ends every run after the same time, so it needs --score PATTERN to tell them apart; add that");
    CommandRuns runs(job, show);
    TuneOutcome outcome{.logs = runs.logs()};
    std::vector<SurveyAnswer> answers;
    const auto first = runs.run_survey(answers);
    outcome.signal = runs.signal();
    if (runs.is_interrupted()) {
        outcome.no_answer = "interrupted in the first run, so nothing is known";
        return outcome;
    }
    if (!first)
        fail(ErrorKind::failed,
             "--budget {:g} is too small for an answer, since the first of at least {} runs did not end within it; "
             "raise it, "
             "or shorten the job with --for and --score",
             job.budget.value_or(0), fewest_runs);
    require_tunable(job, runs, *first, !answers.empty());
    outcome.has_ranks_here = holds(answers, host_name(), &SurveyAnswer::host);
    note_silent_ranks(answers, outcome.notes);

    const auto candidates = worth_trying(answers);
    outcome.tuning = search_options(runs, *first, candidates);
    outcome.signal = runs.signal();
    const auto& tuning = outcome.tuning;
    if (!tuning.best)
        outcome.no_answer = why_no_answer(job, runs, tuning, count_of(candidates));
    else if (!tuning.untried.empty())
        outcome.notes.push_back(fmt::format("--budget left no time to try {}", typed_text(tuning.untried)));
    return outcome;
}

}  // namespace tilebind
