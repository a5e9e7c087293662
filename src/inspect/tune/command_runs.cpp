#include "tune/command_runs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cstring>
#include <filesystem>
#include <numeric>
#include <span>

#include "base/files.hpp"
#include "base/text.hpp"
#include "decide/trial.hpp"

namespace tilebind {
namespace {

constexpr double forever = std::numeric_limits<double>::infinity();

double seconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::string new_folder(std::string stem) {
    stem += "XXXXXX";
    if (mkdtemp(stem.data()) == nullptr)
        refuse("cannot make a folder for the logs in {}: {}; name one with --logs",
               shown(std::filesystem::absolute(stem).parent_path().string()), system_message(errno));
    return stem;
}

/// A new one even inside a folder that the user named, so that no earlier log is lost.
std::string log_folder(const TuneJob& job) {
    if (!job.logs) return new_folder("tilebind-tune-");
    std::error_code error;
    std::filesystem::create_directories(*job.logs, error);
    if (error) refuse("--logs {} cannot be made: {}; name another folder", shown(*job.logs), error.message());
    return new_folder((std::filesystem::path(*job.logs) / "tilebind-tune-").string());
}

std::string fault_of(int status) {
    if (WIFSIGNALED(status)) return fmt::format("was ended by a signal ({})", strsignal(WTERMSIG(status)));
    return fmt::format("ended with status {}", WEXITSTATUS(status));
}

}  // namespace

/// What has been seen of the run in progress.
struct CommandRuns::Watched {
    Descriptor log;
    Clock::time_point start = Clock::now();
    std::string unfinished_line = {};
    std::vector<double> figures = {};
    double last_figure_at = 0;
    std::uint64_t peak_bytes = 0;
    std::optional<int> status = {};  ///< Empty if it had to be ended.
    double seconds = 0;
};

CommandRuns::CommandRuns(const TuneJob& job, Show show)
    : job_(job),
      show_(std::move(show)),
      pattern_(job.score ? std::optional(FigurePattern(*job.score)) : std::nullopt),
      logs_(log_folder(job)) {}

double CommandRuns::seconds_left() const { return job_.budget.value_or(forever) - seconds_since(start_); }

Environment CommandRuns::environment_for(const Candidates& candidates) const {
    TrialOrder order{.id = fmt::format("{}.{}.{}", getpid(), start_.time_since_epoch().count(), runs_),
                     .options = options_in(candidates),
                     .folder = "-"};
    if (!survey_folder_.empty()) {
        order.survey = options_in(all_candidates());
        order.folder = survey_folder_;
    }
    auto environment = job_.environment;
    for (const char* name : trial_variables) environment.set(name, trial_text(order));
    // A program that is ended would take the figures in its buffer with it.
    if (job_.run_seconds) environment.set("PYTHONUNBUFFERED", "1");
    return environment;
}

std::optional<double> CommandRuns::guess_seconds_left(int runs_left, double into_run) const {
    if (runs_ == 1) return std::nullopt;
    const double each = (seconds_since(start_) - into_run) / (runs_ - 1);
    const double guess = each * runs_left - std::min(into_run, each);
    return std::clamp(seconds_left(), 0.0, guess);
}

void CommandRuns::read_line(std::string_view line, Watched& watched) {
    if (auto answer = parse_survey_answer(line)) {
        answers_.push_back(std::move(*answer));
        return;
    }
    if (!trim(line).empty()) last_line_ = trim(line);
    const auto figures = pattern_ ? pattern_->figures_in(line) : std::vector<double>{};
    append(watched.figures, figures);
    if (!figures.empty()) watched.last_figure_at = seconds_since(watched.start);
}

/// Progress bars end their lines with a carriage return.
void CommandRuns::read_output(Watched& watched) {
    constexpr std::size_t block_bytes = 65536;
    std::string block(block_bytes, '\0');
    // A program that prints faster than this reads must not keep it from looking at the clock.
    struct stat status {};
    fstat(watched.log.get(), &status);
    while (lseek(watched.log.get(), 0, SEEK_CUR) < status.st_size) {
        const auto count = read(watched.log.get(), block.data(), block.size());
        if (count <= 0) return;
        const auto text = watched.unfinished_line + substituted(std::string_view(block).substr(0, count), "\r", '\n');
        const auto lines = split(text, '\n');
        for (const auto line : std::span(lines).first(lines.size() - 1)) read_line(line, watched);
        watched.unfinished_line = lines.back().substr(0, block_bytes);
    }
}

/// Looks often at first, so that a short run shows its memory too, and then too seldom to disturb the program.
void CommandRuns::watch(TuneProgress& progress, double limit, int runs_left, Watched& watched) {
    constexpr double shortest_pause = 0.01;
    constexpr double longest_pause = 0.25;
    while (true) {
        const double pause = std::clamp(watched.seconds / 4, shortest_pause, longest_pause);
        watched.status = supervisor_.wait(std::min(pause, limit - watched.seconds));
        watched.seconds = seconds_since(watched.start);
        // Reading waits where it could delay the sight of a timed run's end.
        const bool is_over = watched.status || watched.seconds >= limit || is_interrupted();
        if (is_over || pattern_) read_output(watched);
        if (is_over) break;
        watched.peak_bytes = std::max(watched.peak_bytes, supervisor_.memory_in_use());
        progress.seconds = watched.seconds;
        progress.seconds_left = guess_seconds_left(runs_left, watched.seconds);
        show_(progress);
    }
    // Of a run that is cut off, the last line may hold half a figure.
    if (watched.status) read_line(watched.unfinished_line, watched);
}

void CommandRuns::judge(const Watched& watched, TrialRun& result) {
    const auto find_fault = [&](RunStatus status, std::string fault) {
        result.status = status;
        result.fault = std::move(fault);
    };
    lacked_figure_ = false;
    if (watched.status.value_or(0) != 0) return find_fault(RunStatus::failed, fault_of(watched.status.value_or(0)));
    const bool was_cut = !watched.status;
    if (was_cut && watched.seconds < job_.run_seconds.value_or(forever))
        return find_fault(RunStatus::stalled, fmt::format("had not ended after {:.0f} s", watched.seconds));
    if (!pattern_) {
        result.score = watched.seconds;
        result.speed = 1 / watched.seconds;
        return;
    }

    const double sum = std::reduce(watched.figures.begin(), watched.figures.end());
    lacked_figure_ = sum <= 0;
    if (lacked_figure_)
        return find_fault(was_cut ? RunStatus::stalled : RunStatus::failed,
                          watched.figures.empty() ? "printed no figure" : "printed no figure above 0");
    // A job that hangs after a fast start must not win by the figures of that start.
    const double silence = watched.seconds - watched.last_figure_at;
    if (!usual_silence_) usual_silence_ = silence;
    if (was_cut && silence > std::max(watched.seconds / 2, 2 * *usual_silence_))
        return find_fault(RunStatus::stalled, fmt::format("printed no figure in its last {:.0f} s", silence));
    result.score = sum / count_of(watched.figures);
    result.speed = result.score;
}

std::optional<TrialRun> CommandRuns::run(const Candidates& candidates, double patience, int runs_left) {
    const double own_limit = std::min(patience, job_.run_seconds.value_or(forever));
    const double limit = std::min(own_limit, seconds_left());
    if (limit <= 0 || is_interrupted()) return std::nullopt;
    ++runs_;
    const auto name = candidates.empty() ? "default" : substituted(joined(options_in(candidates), "_"), "=", '-');
    TrialRun result{.log = fmt::format("{}/{:02}-{}.log", logs_, runs_, name)};
    constexpr mode_t as_umask_allows = 0666;
    const Descriptor output(open(result.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, as_umask_allows));
    if (!output)
        fail(ErrorKind::failed, "cannot write {}: {}; name another folder with --logs", shown(result.log),
             system_message(errno));

    TuneProgress progress{runs_, typed_text(candidates), 0, guess_seconds_left(runs_left, 0)};
    last_line_.clear();
    Watched watched{Descriptor(open(result.log.c_str(), O_RDONLY | O_CLOEXEC))};
    supervisor_.start(job_.command, environment_for(candidates), output.get());
    watched.start = Clock::now();
    watch(progress, limit, runs_left, watched);
    supervisor_.stop();
    const bool was_cut_early = !watched.status && watched.seconds < own_limit;
    if (was_cut_early) return std::nullopt;

    result.seconds = watched.seconds;
    result.peak_bytes = watched.peak_bytes;
    judge(watched, result);
    progress.result = &result;
    show_(progress);
    return result;
}

std::optional<TrialRun> CommandRuns::run_survey(std::vector<SurveyAnswer>& answers) {
    survey_folder_ = std::filesystem::absolute(new_folder(logs_ + "/ranks-")).string();
    auto result = run({}, forever, 1);
    answers = answers_;
    for (const auto& name : list_folder(survey_folder_))
        if (auto answer = parse_survey_answer(read_value(fmt::format("{}/{}", survey_folder_, name))))
            answers.push_back(std::move(*answer));
    std::error_code ignored;
    std::filesystem::remove_all(survey_folder_, ignored);
    survey_folder_.clear();
    return result;
}

}  // namespace tilebind
