#pragma once

#include "decide/observation.hpp"

// The one decision behind `run`, `bind()`, the plugins and the audit. Both functions are pure.
namespace tilebind {

/// The line that this rank must exchange with the others first. Empty where it can infer what they have.
std::optional<std::string> entry_for_peers(const Node& node, const Observation& observation);
Assignment decide(const Node& node, const Observation& observation, const Gathered& gathered);

}  // namespace tilebind
