#pragma once

#include "decide/observation.hpp"

namespace tilebind {

/// Observes the process, hears from the other ranks if it must, and decides. Changes nothing in the process.
///
/// Under `--off`, or if it cannot make sense of the launch, the masks or the node, the assignment changes nothing.
/// It throws instead under `--strict`, or if the user typed what cannot be met.
Assignment assign(const Node& node, const Call& call);

/// For a process that has chosen its GPU itself. It has named the device, so this throws if that cannot be met.
Assignment assign_near(const Node& node, const Call& call, std::string_view device);

}  // namespace tilebind
