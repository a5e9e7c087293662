#include "tune/comparison.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "base/lists.hpp"

namespace tilebind {
namespace {

constexpr std::size_t fewest_pairs = 2;
/// One-sided, for 2 to 5 pairs: the level is 0.25% for the first, and 1% for the others.
constexpr std::array least_t{14.1, 3.75, 3.14, 2.90};
/// Two runs may agree by chance, or because the program rounds its figure.
constexpr double least_deviation = 0.005;

struct LogSample {
    double mean = 0;
    double variance = 0;
};

LogSample log_sample(const std::vector<double>& speeds) {
    const auto logs = transformed(speeds, [](double speed) { return std::log(speed); });
    LogSample sample{std::reduce(logs.begin(), logs.end()) / count_of(logs)};
    for (const double value : logs) sample.variance += std::pow(value - sample.mean, 2) / (count_of(logs) - 1);
    return sample;
}

}  // namespace

Comparison compare_speeds(const std::vector<double>& challenger, const std::vector<double>& reference) {
    const auto pairs = challenger.size();
    if (pairs < fewest_pairs) return Comparison::undecided;
    const auto ours = log_sample(challenger);
    const auto theirs = log_sample(reference);
    const double gain = ours.mean - theirs.mean;
    if (gain < std::log(least_gain)) return Comparison::not_faster;
    const double deviation = std::max(std::sqrt((ours.variance + theirs.variance) / 2), least_deviation);
    const double t = gain / (deviation * std::sqrt(2.0 / count_of(challenger)));
    const auto look = pairs - fewest_pairs;
    if (t >= least_t.at(look)) return Comparison::faster;
    const bool is_hopeless = look > 0 && t < 1;
    return is_hopeless || look + 1 == least_t.size() ? Comparison::not_faster : Comparison::undecided;
}

}  // namespace tilebind
