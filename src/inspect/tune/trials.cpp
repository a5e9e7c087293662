#include "tune/trials.hpp"

#include "base/lists.hpp"

namespace tilebind {

const TrialRun* Trial::bad_run() const {
    return first_where(runs, [](const TrialRun& run) { return run.status != RunStatus::ok; });
}

std::vector<double> Trial::all(double TrialRun::*figure) const {
    return transformed(filtered(runs, [](const TrialRun& run) { return run.status == RunStatus::ok; }), figure);
}

double Trial::median(double TrialRun::*figure) const {
    auto figures = all(figure);
    if (figures.empty()) return 0;
    std::ranges::sort(figures);
    return (figures[(figures.size() - 1) / 2] + figures[figures.size() / 2]) / 2;
}

std::optional<double> Tuning::gain_over(std::size_t other) const {
    if (!best || other >= trials.size() || !trials[other].is_sound()) return std::nullopt;
    return trials[*best].speed() / trials[other].speed();
}

}  // namespace tilebind
