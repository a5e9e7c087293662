#pragma once

#include <span>

#include "place/gpu_choice.hpp"

// What is known of particular programs, which `run` and the audit both read.
namespace tilebind {

/// What one command line shows of its program. Most lines show nothing.
struct ProgramTraits {
    std::string_view name = {};  ///< Empty for a program that is not known.
    std::optional<GpuRule> rule = {};
    int gpus_needed = 0;          ///< It fails if it sees fewer.
    std::string gpu_words = {};   ///< The arguments that say so, such as "g 4".
    bool counts_threads = false;  ///< It sets its own thread counts, and OMP_NUM_THREADS would defeat that.
    bool pins_itself = false;     ///< It may choose other CPUs than those that it starts on.
    bool counts_machine = false;  ///< As in `KnownProgram`.
    bool starts_ranks = false;    ///< The line holds a launcher.
    bool starts_torchrun = false;
    bool mentions_tilebind = false;
    bool mentions_local_rank = false;
};

/// `words` may start with wrappers, such as a profiler. No file is read. `site` is the node's; where it does not say
/// how the program picks its GPU, the site that `environment` shows may.
ProgramTraits traits_of(std::span<const std::string> words, const Environment& environment, const SiteFacts& site = {});
/// Logging and installation variables are exported for everyone, so only settings of the library at work count. A plan
/// that places its workers has said already what its masks hide.
bool is_set_up_for_oneccl(const Environment& environment, bool workers_are_planned);

}  // namespace tilebind
