#pragma once

#include <algorithm>

#include "tilebind/audit.hpp"

namespace tilebind {

/// The GPUs that a rank computes on.
struct Use {
    std::vector<DeviceId> leaves;
    bool undecided = false;  ///< It sees what other ranks see, and the program chooses.
    CpuSet local;
};

/// What a note is about, where a caller may have no use for it.
namespace topic {
inline constexpr std::string_view unknown_cpus = "unknown CPUs";
inline constexpr std::string_view unknown_gpus = "unknown GPUs";
inline constexpr std::string_view own_choice = "own choice";
inline constexpr std::string_view idle_cores = "idle cores";
inline constexpr std::string_view plan = "plan";
}  // namespace topic

/// The ranks of one node, and what the rules have found so far.
struct Inquiry {
    Inquiry(const Node& judged, const std::vector<Placement>& placements);

    /// The finding of this kind. The first case supplies its words.
    Finding& found(const char* kind, std::string message, std::string fix);
    /// Blames the rank, with all its CPUs, for such a finding.
    void fault(const Placement& rank, const char* kind, std::string message, std::string fix);
    [[nodiscard]] int core_count(const CpuSet& cpus, std::optional<int> socket = {}) const;
    /// Of several notes on one topic, the first stays.
    void note_once(std::string_view topic, std::string text);
    void leave_unjudged(const std::string& what, std::string_view topic, std::string why);
    Verdict close();

    const Node& node;
    const std::vector<Placement>& ranks;
    std::vector<Use> uses;
    bool one_launch = true;  ///< Whether the ranks are known to run at the same time.
    Verdict verdict;
    std::vector<std::string_view> noted;
};

void blame(Finding& finding, const Placement& rank, const std::vector<DeviceId>& devices, const CpuSet& cpus);
/// Applies the rules that look at one rank at a time.
void check_each_rank(Inquiry& inquiry);
/// As `audit`, with no note on the `quiet` topics.
Verdict audit_quietly(const Node& node, const std::vector<Placement>& placements, std::vector<std::string_view> quiet,
                      bool complete = true);

}  // namespace tilebind
