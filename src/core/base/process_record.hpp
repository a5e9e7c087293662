#pragma once

#include <atomic>

namespace tilebind {

/// What has happened in this process. Every release reads it, so its layout never changes.
struct [[gnu::visibility("default")]] ProcessRecord {
    std::atomic<unsigned> bindings{0};         ///< How many have written to the environment.
    std::atomic<bool> has_live_choice{false};  ///< The program has counted a running runtime's devices by a choice.
};

}  // namespace tilebind

// The C library, the C++ library and Python's module each hold a copy of tilebind, and a program may bind through one
// and choose through another. All three export this variable, and the dynamic linker makes one of it.
extern "C" {
[[gnu::visibility("default"), gnu::used]] inline tilebind::ProcessRecord tilebind_process_record;
}
