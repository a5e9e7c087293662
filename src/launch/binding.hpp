#pragma once

#include <string>

#include "tilebind/bitmap.hpp"

namespace tilebind {

struct MemoryBinding {
    std::string mode;  ///< "default", "bind", "prefer", "interleave", "local" or "other".
    Bitmap nodes;
};

/// The calling thread's memory policy, as the kernel has it.
MemoryBinding memory_binding();

}  // namespace tilebind
