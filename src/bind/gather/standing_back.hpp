#pragma once

#include <functional>

#include "plan/sourced_request.hpp"
#include "tilebind/assignment.hpp"
#include "tilebind/error.hpp"

// A program starts whenever it would have started without tilebind.
namespace tilebind {

/// One attempt to bind a process.
struct Attempt {
    const Node& node;
    const Environment& environment;
    const SourcedRequest& asked;
    RankOverride given = {};
    bool dry_run = false;
};

/// The note for a launch that cannot be bound. Throws the error instead if the user has asked for more than nothing.
std::string note_on_standing_back(const SourcedRequest& asked, const Error& error);
/// An assignment that changes nothing. Its share is what the process has already.
Assignment unchanged(const Attempt& attempt);
/// The result of `assign`. Under `--off`, or if that cannot make sense of the launch, the masks or the node, it is an
/// assignment that changes nothing. Throws instead under `--strict`, or if the user typed what cannot be met.
Assignment assign_or_stand_back(const Attempt& attempt, const std::function<Assignment()>& assign);
/// Throws if the plan is for another machine, and names CPUs that this job lacks.
void require_same_machine(const Assignment& assignment);

}  // namespace tilebind
