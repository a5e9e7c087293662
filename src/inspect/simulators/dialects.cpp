#include "simulators/dialects.hpp"

#include "base/text.hpp"

namespace tilebind {

std::vector<const Dialect*> dialects() {
    return {&slurm_dialect, &flux_dialect,       &pals_dialect,      &mpich_dialect,
            &intel_dialect, &open_mpi_4_dialect, &open_mpi_5_dialect};
}

const Dialect& dialect_named(std::string_view name) {
    for (const auto* dialect : dialects())
        if (dialect->name == lower(trim(name))) return *dialect;
    refuse("--launcher cannot be {}; use one of {}", shown(name), joined(dialects(), ", ", &Dialect::name));
}

std::optional<Flag> take_any_flag(std::span<const Word>& words) {
    // Slurm comes after PALS for -d, and before Open MPI for -c and -N. Whole names go before Slurm's letters.
    for (const bool as_letters : {false, true})
        for (const auto* dialect : {&pals_dialect, &slurm_dialect, &open_mpi_4_dialect, &mpich_dialect})
            if (auto flag = take_unabbreviated_flag(*dialect->syntax, words, as_letters)) return flag;
    return std::nullopt;
}

}  // namespace tilebind
