#pragma once

#include "decide/observation.hpp"
#include "tilebind/error.hpp"

// A program starts whenever it would have started without tilebind.
namespace tilebind {

/// An assignment that changes nothing. Its share is what the process has already.
Assignment unchanged(const Node& node, const Call& call);

/// The note for a launch that cannot be bound. Throws the error instead if the user has asked for more than nothing.
std::string note_on_standing_back(const Options& asked, const Error& error);
/// `unchanged`, with that note for the node's first rank.
Assignment standing_back(const Node& node, const Call& call, const Error& error);

/// Set if the plan is for another machine, and names CPUs that this job lacks.
std::optional<Error> other_machine_error(const Assignment& assignment);

}  // namespace tilebind
