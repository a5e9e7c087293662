#pragma once

#include "decide/observation.hpp"

// How `tilebind tune` gets its options to every rank of a command that it does not read.
namespace tilebind {

/// All hold the same value. Open MPI forwards to other hosts only variables with its own prefix, and so does
/// `srun --export=NONE`.
inline constexpr std::array trial_variables{"TILEBIND_TRIAL", "OMPI_TILEBIND_TRIAL", "SLURM_TILEBIND_TRIAL"};

/// What one run of `tilebind tune` asks of its ranks.
struct TrialOrder {
    std::string id;                    ///< No other run has it.
    std::vector<std::string> options;  ///< Each as "smt" or "num-threads=1".
    std::vector<std::string> survey =
        {};                   ///< Options of which each rank is to say whether they would change its share.
    std::string folder = {};  ///< For those answers.
};

std::string trial_text(const TrialOrder& order);
std::optional<TrialOrder> trial_in(const Environment& environment);

/// With the option as if it had been typed, since that is how the user will add it. Empty if the user has set it, or
/// something that it contradicts. A site's default gives way to it.
std::optional<Options> with_trial_option(Options asked, std::string_view option);

/// The call, with the options of the trial that it is made in, if there is one.
Call under_trial(Call call);

}  // namespace tilebind
