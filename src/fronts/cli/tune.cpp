#include "tune/tune.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "show/tuning.hpp"

namespace tilebind::cli {
namespace {

constexpr std::string_view clear_line = "\r\033[K";

std::optional<double> seconds_option(const Invocation& invocation, std::string_view name) {
    const auto text = invocation.get(name);
    if (!text) return std::nullopt;
    const auto seconds = seconds_in(*text);
    if (seconds.value_or(0) <= 0)
        refuse("--{} cannot be {}; give seconds above 0, as in 30, or write 10m or 1h", name, shown(*text));
    return seconds;
}

/// A line that wraps could not be written over.
void rewrite_line(std::string_view line) {
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    write_all(STDERR_FILENO, fmt::format("{}{}", clear_line, size.ws_col > 0 ? line.substr(0, size.ws_col - 1) : line));
}

TuneOutcome tune_with_progress(const TuneJob& job, bool is_quiet) {
    const bool is_terminal = isatty(STDERR_FILENO) == 1 && !is_quiet;
    const auto clear = [&] {
        if (is_terminal) write_all(STDERR_FILENO, clear_line);
    };
    const auto show = [&](const TuneProgress& progress) {
        const auto line = progress_line(progress, !job.score);
        if (is_terminal)
            rewrite_line(line);
        else if (progress.result != nullptr && !is_quiet)
            say(line);
    };
    try {
        auto outcome = tune(job, show);
        clear();
        return outcome;
    } catch (const Error&) {
        clear();
        throw;
    }
}

}  // namespace

Outcome tune_command(const Invocation& invocation) {
    if (invocation.operands.empty())
        refuse("no command was given; write `tilebind tune -- mpiexec -n 4 tilebind run -- ./app`");
    if (invocation.has("node"))
        refuse("tune runs the job where it is, so it takes no --node; give that to `tilebind run`");
    const TuneJob job{.command = invocation.operands,
                      .environment = invocation.environment,
                      .score = invocation.get("score"),
                      .run_seconds = seconds_option(invocation, "for"),
                      .budget = seconds_option(invocation, "budget"),
                      .logs = invocation.get("logs")};
    const auto outcome = tune_with_progress(job, invocation.has("quiet"));
    std::ranges::for_each(outcome.notes, say);
    const auto* bar = isatty(STDOUT_FILENO) == 1 ? "█" : "#";
    auto output = invocation.has("json") ? tuning_json(outcome) : tuning_table(outcome, !job.score, bar);
    if (outcome.tuning.best) return {std::move(output)};
    say(outcome.no_answer);
    constexpr int by_signal = 128;
    return {std::move(output), outcome.signal != 0 ? by_signal + outcome.signal : exit_no};
}

}  // namespace tilebind::cli
