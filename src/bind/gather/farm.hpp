#pragma once

#include "decide/layers.hpp"

// --part any: tasks take parts of a node by POSIX byte-range locks, which survive exec and end with their process.
namespace tilebind {

struct HeldPart {
    FarmPart part;
    std::shared_ptr<Descriptor> lock;
};

/// Waits until a part is free, and takes it. The ranks of one launch take one together, and hold it until the last has
/// ended. Empty if the option is a default that cannot be met.
std::optional<HeldPart> take_free_part(const Situation& situation);

}  // namespace tilebind
