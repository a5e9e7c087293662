#pragma once

#include <span>

#include "plan/gpu_choice.hpp"

// What is known of particular programs, which `run` and the audit both read.
namespace tilebind {

/// What one command line shows of its program. Most lines show nothing.
struct ProgramTraits {
    std::string_view name = {};  ///< Empty for a program that is not known.
    std::optional<GpuRule> rule = {};
    int gpus_needed = 0;             ///< It fails if it sees fewer.
    std::string gpu_words = {};      ///< The arguments that say so, such as "g 4".
    bool counts_threads = false;     ///< It sets its own thread counts, and OMP_NUM_THREADS would defeat that.
    bool starts_workers = false;     ///< It is a launcher of its own.
    bool needs_all_gpus = false;     ///< Each rank expects to see the GPUs of all, although no argument proves it.
    bool pins_itself = false;        ///< It may choose other CPUs than those that it starts on.
    bool is_python = false;          ///< It is, or may start, a Python program.
    bool asks_for_locality = false;  ///< It may ask MPI which ranks are on its socket.
};

/// `words` may start with wrappers, such as a profiler. `text` is the start of the script or executable, if it was
/// read.
ProgramTraits traits_of(std::span<const std::string> words, const Environment& environment, std::string_view text = {});
/// Whether a Python program sets the affinity of a process.
bool calls_pinning_function(std::string_view python);

}  // namespace tilebind
