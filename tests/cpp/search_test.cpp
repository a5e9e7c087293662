// The search of `tilebind tune`, on seeded timings that no clock has taken.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/lists.hpp"
#include "tune/search.hpp"

namespace tilebind {
namespace {

using Words = std::vector<std::string>;
/// A program's true speed under some options. 0 is a failure, and a negative one a stall.
using Speed = std::function<double(const Words&)>;

struct Noise {
    double deviation = 0;
    double outliers = 0;    // The chance of a run that takes twice as long.
    double drift = 0;       // For each run.
    double cold_start = 1;  // How much slower the first run is.
};

class SimulatedJob : public Testbed {
  public:
    SimulatedJob(Speed speed, Noise noise, int seed, double budget)
        : speed_(std::move(speed)), noise_(noise), chance_(seed), left_(budget) {}

    std::optional<TrialRun> run(const Candidates& candidates, double patience, int /*runs_left*/) override {
        const double truth = speed_(options_in(candidates));
        double speed = truth * std::exp(noise_.deviation * std::normal_distribution()(chance_) + noise_.drift * runs);
        if (std::bernoulli_distribution(noise_.outliers)(chance_)) speed /= 2;
        if (runs == 0) speed /= noise_.cold_start;
        ++runs;
        if (truth == 0) return TrialRun{RunStatus::failed};
        const double seconds = truth < 0 ? patience : std::min(patience, 10 / speed);
        left_ -= seconds;
        if (left_ < 0) return std::nullopt;
        return TrialRun{seconds < patience ? RunStatus::ok : RunStatus::stalled, seconds, speed, seconds};
    }
    [[nodiscard]] double seconds_left() const override { return left_; }
    [[nodiscard]] bool is_interrupted() const override { return false; }

    int runs = 0;

  private:
    Speed speed_;
    Noise noise_;
    std::mt19937 chance_;
    double left_;
};

struct Searched {
    Tuning tuning;
    int runs = 0;
    [[nodiscard]] Words best() const { return options_in(tuning.trials.at(tuning.best.value()).candidates); }
};

/// With the candidates of four ranks on one GPU, on a node with hardware threads.
Searched searched(const Speed& speed, Noise noise = {}, int seed = 0, double budget = 1e9) {
    const auto candidates = filtered(all_candidates(), [](const Candidate* one) {
        return one->choice != "memory" && one->choice != "peers" && one->option != "no-share-cores";
    });
    SimulatedJob job(speed, noise, seed, budget);
    const auto first = job.run({}, 1e9, 1).value();
    auto tuning = search_options(job, first, candidates);
    return {std::move(tuning), job.runs};
}

Speed product_of(const std::map<std::string, double>& factors) {
    return [=](const Words& options) {
        double speed = 1;
        for (const auto& option : options) speed *= factors.contains(option) ? factors.at(option) : 1;
        return speed;
    };
}

constexpr int tries = 1000;

TEST(Search, NamesAFalseWinnerAtMostOnceInTwenty) {
    for (const auto noise : {Noise{0.02}, Noise{0.1}, Noise{0.3}, Noise{0.05, 0.15}, Noise{0.05, 0, 0.02},
                             Noise{0.05, 0, -0.02}, Noise{0.1, 0, 0, 3}}) {
        int false_winners = 0;
        int long_searches = 0;
        for (int seed = 0; seed < tries; ++seed) {
            const auto result = searched(product_of({}), noise, seed);
            if (!result.best().empty()) ++false_winners;
            if (result.runs > 20) ++long_searches;
        }
        std::cout << "deviation " << noise.deviation << ": " << false_winners << " false winners, and " << long_searches
                  << " searches of over 20 runs, in " << tries << '\n';
        EXPECT_LE(false_winners, tries / 20);
        // Noise makes an option look like a gain, which costs runs to refute.
        EXPECT_LE(long_searches, tries * 2 / 5);
    }
}

TEST(Search, CombinesWhatGainsUnderNoise) {
    const auto speed = product_of({{"num-threads=share", 2}, {"keep-heap", 1.5}, {"num-threads=1", 0.5}, {"smt", 0.8}});
    int right = 0;
    int long_searches = 0;
    for (int seed = 0; seed < tries; ++seed) {
        const auto result = searched(speed, {0.07}, seed);
        if (speed(result.best()) == 3) ++right;
        if (result.runs > 20) ++long_searches;
    }
    EXPECT_GE(right, tries * 9 / 10);
    EXPECT_LE(long_searches, tries / 5);
}

TEST(Search, FindsAGainThatShowsOnlyBesideAnother) {
    const auto speed = [](const Words& options) {
        return !holds(options, "num-threads=1") ? 1 : holds(options, "mps") ? 9 : 3;
    };
    EXPECT_EQ(searched(speed).best(), (Words{"num-threads=1", "mps"}));
}

TEST(Search, NamesTheLauncherAloneIfThatIsFastest) {
    EXPECT_EQ(searched(product_of({{"off", 1.2}})).best(), Words{"off"});
}

TEST(Search, NeverNamesWhatFailsOrStallsEvenOnce) {
    int runs_with_mps = 0;
    const auto speed = [&](const Words& options) -> double {
        if (holds(options, "num-threads=share")) return -1;
        if (options == Words{"mps"}) ++runs_with_mps;
        if (holds(options, "mps")) return options.size() == 1 && runs_with_mps < 3 ? 5 : 0;
        return holds(options, "keep-heap") ? 2 : 1;
    };
    const auto result = searched(speed);
    EXPECT_EQ(result.best(), Words{"keep-heap"});
    EXPECT_EQ(result.tuning.trials.at(2).runs.at(0).status, RunStatus::stalled);
}

TEST(Search, MeasuresAgainstTheLauncherAloneWhereTheDefaultFails) {
    const auto speed = [](const Words& options) {
        return options == Words{"off"} ? 1 : holds(options, "keep-cpus") ? 2 : 0;
    };
    const auto result = searched(speed);
    EXPECT_EQ(result.best(), Words{"keep-cpus"});
    EXPECT_EQ(result.tuning.gain_over(default_trial), std::nullopt);
    EXPECT_EQ(result.tuning.gain_over(alone_trial), 2);
    EXPECT_EQ(searched([](const Words&) { return 0; }).tuning.obstacle, TuningObstacle::command_fails);
}

TEST(Search, SavesEnoughOfItsBudgetToConfirm) {
    const auto speed = product_of({{"num-threads=share", 2}});
    const auto short_of_time = searched(speed, {}, 0, 80);
    EXPECT_EQ(short_of_time.best(), Words{"num-threads=share"});
    EXPECT_FALSE(short_of_time.tuning.untried.empty());
    const auto hopeless = searched(speed, {}, 0, 40);
    EXPECT_EQ(hopeless.tuning.best, std::nullopt);
    EXPECT_EQ(hopeless.tuning.obstacle, TuningObstacle::out_of_budget);
}

}  // namespace
}  // namespace tilebind
