#pragma once

#include "predict/line_verdict.hpp"
#include "predict/predicted_ranks.hpp"

// The verdict on one launch, and which of the notes on it are worth reading.
namespace tilebind {

struct Judgement {
    std::vector<LaunchLine> readings;  ///< One for each launcher that fits. The first is the one that was predicted.
    Prediction prediction;
    Verdict verdict;

    [[nodiscard]] const LaunchLine& line() const { return readings.front(); }
};

/// Simulates equal launches of one script once.
class LaunchJudge {
  public:
    LaunchJudge(const Node& node, const Environment& environment, const LineQuestion& question)
        : node_(node), environment_(environment), question_(question) {}

    /// `found` is null for flags without a line. Throws where no part of the launch can be judged.
    const Judgement& judge(const FoundLaunch* found);
    [[nodiscard]] const Node& node() const { return node_; }
    [[nodiscard]] std::optional<GpuChoice> choice() const { return question_.choice; }

  private:
    [[nodiscard]] Judgement judge_anew(const FoundLaunch* found) const;

    const Node& node_;
    const Environment& environment_;
    const LineQuestion& question_;
    std::map<std::string, Judgement> judged_;
};

/// On these ranks, which are those of the launch or those of several like it.
Verdict verdict_on(const Node& node, const Judgement& launch, const FoundLaunch* found,
                   const std::vector<Placement>& placements, std::vector<std::string_view> quiet = {});
bool has_finding(const Verdict& verdict, std::string_view kind);
bool are_placed_alike(const std::vector<Placement>& one, const std::vector<Placement>& other);

/// Where a launch's program begins is not known, so that nothing of it can be judged.
class UnknownProgram : public UnknownValue {
  public:
    using UnknownValue::UnknownValue;
};

}  // namespace tilebind
