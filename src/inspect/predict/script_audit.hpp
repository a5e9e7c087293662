#pragma once

#include "predict/side_by_side.hpp"

namespace tilebind {

/// Which values from outside a script one pass over it goes by.
struct ScriptInputs {
    std::set<std::string> shown;  ///< The caller's variables whose values the script sees. The rest are unknown words.
    std::set<std::string> doubted;  ///< Names that are unknown words too, although the script has a default for them.
    bool reads_files = true;
};

/// One pass over a script, which finds its launches and judges them.
class ScriptAudit {
  public:
    /// The arguments must outlive it, but for `inputs`.
    ScriptAudit(const Node& node, const Environment& environment, const LineQuestion& question, ScriptInputs inputs);
    ScriptAudit(const ScriptAudit&) = delete;
    ScriptAudit& operator=(const ScriptAudit&) = delete;
    ~ScriptAudit() = default;

    [[nodiscard]] const ScriptInputs& inputs() const { return inputs_; }
    /// The caller's variables that the script looked at, and was not shown.
    [[nodiscard]] const std::set<std::string>& wanted() const { return withheld_.wanted; }
    /// The names that were taken to be unset, since the script has a default for them.
    [[nodiscard]] std::set<std::string> defaulted() const;
    [[nodiscard]] std::vector<std::string> followed_files() const { return saved_.paths(); }
    [[nodiscard]] bool guesses_cpu_unit() const;
    /// Why the script is refused; empty if it is not.
    [[nodiscard]] const std::optional<std::string>& error() const { return error_; }

    [[nodiscard]] bool places_alike(const ScriptAudit& other) const;
    [[nodiscard]] bool finds_alike(const ScriptAudit& other) const;
    /// With the better lines. Throws the error, if there is one.
    ScriptVerdict verdict();

  private:
    [[nodiscard]] ShellVariables starting_variables();
    void judge_launches();
    void choose_groups();
    [[nodiscard]] std::string command_of(const FoundLaunch& found) const;
    LineVerdict verdict_of(const LaunchGroup& group, bool wants_better);

    const Node& node_;
    const Environment& environment_;
    const LineQuestion& question_;
    ScriptInputs inputs_;
    WithheldVariables withheld_;
    SavedScripts saved_;
    LaunchJudge judge_;
    JobScript script_;
    std::vector<JudgedLaunch> launches_;
    std::vector<LaunchGroup> groups_;
    std::vector<const LaunchGroup*> shown_;  // Those that say something new.
    std::optional<std::string> error_;
};

/// The verdict on these ranks, in the form that is shown.
LineVerdict line_verdict(const Node& node, Verdict verdict, std::vector<Placement> placements);

}  // namespace tilebind
