#pragma once

#include <chrono>
#include "tune/figures.hpp"
#include "tune/search.hpp"
#include "tune/supervisor.hpp"
#include "tune/tune.hpp"

namespace tilebind {

/// Runs and scores the user's command.
class CommandRuns : public Testbed {
  public:
    using Show = std::function<void(const TuneProgress&)>;

    /// Makes the folder for the logs.
    CommandRuns(const TuneJob& job, Show show);

    /// The default's first run, in which the ranks answer the survey.
    std::optional<TrialRun> run_survey(std::vector<SurveyAnswer>& answers);

    std::optional<TrialRun> run(const Candidates& candidates, double patience, int runs_left) override;
    [[nodiscard]] double seconds_left() const override;
    [[nodiscard]] bool is_interrupted() const override { return supervisor_.is_interrupted(); }

    [[nodiscard]] int signal() const { return supervisor_.signal(); }
    [[nodiscard]] const std::string& logs() const { return logs_; }
    /// Whether the last run went well, apart from printing no figure.
    [[nodiscard]] bool lacked_figure() const { return lacked_figure_; }
    /// The last line of its output that holds anything.
    [[nodiscard]] const std::string& last_line() const { return last_line_; }

  private:
    using Clock = std::chrono::steady_clock;
    struct Watched;

    [[nodiscard]] Environment environment_for(const Candidates& candidates) const;
    [[nodiscard]] std::optional<double> guess_seconds_left(int runs_left, double into_run) const;
    void read_line(std::string_view line, Watched& watched);
    void read_output(Watched& watched);
    void watch(TuneProgress& progress, double limit, int runs_left, Watched& watched);
    void judge(const Watched& watched, TrialRun& result);

    const TuneJob& job_;
    Show show_;
    std::optional<FigurePattern> pattern_;
    std::string logs_;
    std::string survey_folder_;  // Empty once the survey is over.
    std::vector<SurveyAnswer> answers_;
    Supervisor supervisor_;
    Clock::time_point start_ = Clock::now();
    int runs_ = 0;
    std::optional<double> usual_silence_;  // From the last figure of the first sound run to its end.
    bool lacked_figure_ = false;
    std::string last_line_;
};

}  // namespace tilebind
