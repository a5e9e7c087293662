#pragma once

#include <string>

#include "tilebind/launch.hpp"

namespace tilebind {

struct MemoryBinding {
    std::string mode;  ///< "default", "bind", "prefer", "interleave", "local" or "other".
    Bitmap nodes;
};

/// Which threads a binding must reach. An exec leaves only the calling one.
enum class Reach { calling_thread, all_threads };
/// Returns the notes for this rank to print.
std::vector<std::string> apply_binding(const Assignment& assignment, const Binding& binding, Reach reach);

/// The calling thread's memory policy, as the kernel has it.
MemoryBinding memory_binding();

}  // namespace tilebind
