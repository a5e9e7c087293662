#pragma once

#include "predict/launch_verdict.hpp"

namespace tilebind {

struct JudgedLaunch {
    const FoundLaunch* found;
    const Judgement* judgement;  ///< Null if it could not be judged.
    std::string error = {};
};

/// The launches that get one verdict. That is a single launch, or programs that a script starts in the background with
/// no `wait` between them, which are in effect the ranks of one.
struct LaunchGroup {
    std::vector<JudgedLaunch> members;
    std::vector<DeviceId> held;  ///< The GPUs that count as idle if no member uses them.
    std::vector<Placement> placements;
    Verdict verdict;
};

/// In the order of their first members.
std::vector<LaunchGroup> grouped(const Node& node, const std::vector<JudgedLaunch>& launches);
LaunchGroup group_of(const Node& node, std::vector<JudgedLaunch> members, std::vector<DeviceId> held);
/// Whether another launch runs beside this one in the background, and may see one of its GPUs.
bool has_neighbour_on_its_gpus(const JudgedLaunch& launch, const std::vector<JudgedLaunch>& all);

}  // namespace tilebind
