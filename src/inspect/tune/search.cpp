#include "tune/search.hpp"

#include <limits>

#include "base/lists.hpp"
#include "tune/comparison.hpp"

namespace tilebind {
namespace {

/// The second step keeps within this, as far as the first leaves room.
constexpr int usual_runs = 20;
constexpr int usual_confirming_runs = 6;
constexpr int fewest_combinations = 2;
/// One more option must gain so much. Below the second figure it has to show that twice.
constexpr double worthwhile_gain = 1.05;
constexpr double plain_gain = 1.25;

class Search {
  public:
    Search(Testbed& testbed, const TrialRun& first) : testbed_(testbed) {
        tuning_.trials.push_back({{}, {first}});
        tuning_.trials.push_back({{&launcher_alone}});
    }

    Tuning finish(const Candidates& candidates) && {
        try_each_alone(candidates);
        if (!has_stopped()) combine();
        if (!has_stopped()) choose();
        std::erase_if(tuning_.trials, [](const Trial& trial) { return trial.runs.empty(); });
        return std::move(tuning_);
    }

  private:
    [[nodiscard]] bool has_stopped() const { return tuning_.obstacle != TuningObstacle::none; }
    [[nodiscard]] int runs_so_far() const { return count_of(concatenated(tuning_.trials, &Trial::runs)); }
    Trial& alone() { return tuning_.trials[alone_trial]; }

    /// What a winner has to beat.
    Trial& reference() {
        auto& by_default = tuning_.trials[default_trial];
        return by_default.runs[0].status == RunStatus::ok ? by_default : alone();
    }

    /// A setting that takes five times as long cannot win, whether or not it would end.
    double patience() {
        constexpr double times = 5;
        constexpr double for_start = 3;
        const double usual = reference().median(&TrialRun::seconds);
        return usual > 0 ? times * usual + for_start : std::numeric_limits<double>::infinity();
    }

    /// False if the search has to stop instead.
    bool run(Trial& trial, int runs_left) {
        const auto result = testbed_.run(trial.candidates, patience(), runs_left);
        if (result)
            trial.runs.push_back(*result);
        else
            tuning_.obstacle = testbed_.is_interrupted() ? TuningObstacle::interrupted : TuningObstacle::out_of_budget;
        return result.has_value();
    }

    /// The sound trials that pass the test, the fastest first.
    std::vector<Trial*> ranked(auto test) {
        std::vector<Trial*> trials;
        for (auto& trial : tuning_.trials)
            if (trial.is_sound() && test(trial)) trials.push_back(&trial);
        std::ranges::stable_sort(trials, std::greater(), &Trial::speed);
        return trials;
    }

    /// Whether the budget holds one more run, and still two pairs to confirm a winner.
    bool can_explore() {
        const double usual = reference().median(&TrialRun::seconds);
        const auto* fastest = ranked([](const Trial& /*trial*/) { return true; }).at(0);
        return testbed_.seconds_left() >= 3 * usual + 2 * fastest->median(&TrialRun::seconds);
    }

    void try_each_alone(const Candidates& candidates) {
        int runs_left = 1 + count_of(candidates) + (candidates.empty() ? 0 : usual_confirming_runs);
        if (!run(alone(), runs_left)) return;
        if (!reference().is_sound()) {
            tuning_.obstacle = TuningObstacle::command_fails;
            return;
        }
        for (const auto* candidate : candidates) {
            --runs_left;
            if (!can_explore())
                tuning_.untried.push_back(candidate);
            else if (!run(tuning_.trials.emplace_back(Trial{{candidate}}), runs_left))
                return;
        }
        if (!candidates.empty() && tuning_.untried == candidates) tuning_.obstacle = TuningObstacle::out_of_budget;
    }

    void combine() {
        const auto singles =
            ranked([&](const Trial& trial) { return trial.candidates.size() == 1 && &trial != &alone(); });
        if (singles.empty() || singles[0]->speed() < least_gain * reference().speed()) return;
        const Trial* leader = singles[0];
        std::vector choices_tried{leader->candidates[0]->choice};
        int runs_allowed = std::max(fewest_combinations, usual_runs - usual_confirming_runs - runs_so_far());
        for (const auto* single : singles) {
            const auto* added = single->candidates[0];
            auto candidates = leader->candidates;
            candidates.push_back(added);
            if (holds(choices_tried, added->choice) || !can_go_together(candidates)) continue;
            if (runs_allowed <= 0 || !can_explore()) return;
            choices_tried.push_back(added->choice);

            auto& combined = tuning_.trials.emplace_back(Trial{candidates});
            const auto gains = [&](double factor) {
                return combined.is_sound() && combined.speed() >= factor * leader->speed();
            };
            if (!run(combined, runs_allowed + usual_confirming_runs)) return;
            const bool needs_second_look =
                gains(worthwhile_gain) && !gains(plain_gain) && runs_allowed > 1 && can_explore();
            if (needs_second_look && !run(combined, runs_allowed + usual_confirming_runs)) return;
            runs_allowed -= count_of(combined.runs);
            if (gains(worthwhile_gain))
                leader = &combined;
            else
                passed_over_.push_back(&combined);
        }
    }

    /// Whether the challenger proves faster in fresh runs. Who goes first changes with each pair, to even out a drift.
    bool confirm(Trial& challenger) {
        std::vector<double> ours;
        std::vector<double> theirs;
        auto verdict = Comparison::undecided;
        while (verdict == Comparison::undecided) {
            const bool leads = ours.size() % 2 == 0;
            int runs_left = std::max(2, usual_confirming_runs - 2 * count_of(ours));
            for (auto* trial : leads ? std::array{&challenger, &reference()} : std::array{&reference(), &challenger}) {
                if (!run(*trial, runs_left)) return false;
                if (!reference().is_sound()) tuning_.obstacle = TuningObstacle::command_fails;
                if (!trial->is_sound()) return false;
                --runs_left;
            }
            ours.push_back(challenger.runs.back().speed);
            theirs.push_back(reference().runs.back().speed);
            verdict = compare_speeds(ours, theirs);
        }
        return verdict == Comparison::faster;
    }

    /// Null if none looks faster than the reference.
    Trial* next_challenger(double gain, auto test) {
        const auto trials = ranked([&](const Trial& trial) { return !holds(passed_over_, &trial) && test(trial); });
        return !trials.empty() && trials[0]->speed() >= gain * reference().speed() ? trials[0] : nullptr;
    }

    void choose() {
        const Trial* winner = &reference();
        auto* challenger = next_challenger(least_gain, [](const Trial& /*trial*/) { return true; });
        while (challenger != nullptr) {
            if (confirm(*challenger)) {
                winner = challenger;
                break;
            }
            if (has_stopped()) return;
            passed_over_.push_back(challenger);
            // One that has failed makes way for the next. After a mere defeat, each further challenger would raise the
            // chance of a false winner. But the answer must not be plainly slower than the launcher alone.
            if (challenger->is_sound())
                challenger = next_challenger(worthwhile_gain * worthwhile_gain,
                                             [&](const Trial& trial) { return &trial == &alone(); });
            else
                challenger = next_challenger(least_gain, [](const Trial& /*trial*/) { return true; });
        }
        const auto found = std::ranges::find_if(tuning_.trials, [&](const Trial& trial) { return &trial == winner; });
        tuning_.best = static_cast<int>(found - tuning_.trials.begin());
    }

    Testbed& testbed_;
    Tuning tuning_;
    std::vector<const Trial*> passed_over_;
};

}  // namespace

Tuning search_options(Testbed& testbed, const TrialRun& first, const Candidates& candidates) {
    return Search(testbed, first).finish(candidates);
}

}  // namespace tilebind
