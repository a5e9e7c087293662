#pragma once

#include "launchers/launchers.hpp"
#include "simulators/layout.hpp"

namespace tilebind {

/// What a line is to leave open, beside its CPUs.
struct Opening {
    bool gpus = false;
    std::optional<int> ranks_per_node;  ///< Set if it has lost the flag that spread its ranks over the nodes.
};

/// How one release or distribution of a launcher reads its command line, and where it then puts ranks.
struct Dialect {
    std::string_view name;  ///< For --launcher.
    std::string_view title;
    const Launcher* launcher = nullptr;  ///< What its ranks are told.
    Names commands = {};                 ///< The names that it alone goes by.
    Names subcommands = {};              ///< Those that launch, where it has others too.
    bool is_mpiexec = false;             ///< A plain mpiexec or mpirun may be this one.
    std::string_view own_prefix = {};    ///< A variable that starts so shows that mpiexec is this one.
    const FlagSyntax* syntax;
    /// What a count of CPUs counts, if it is a scheduler: one that finds nodes for the ranks, and confines them.
    std::optional<Level> allocates = {};
    bool reads_directives = false;  ///< All flags of #SBATCH lines count, and not just the counts.
    bool spreads_evenly = false;    ///< The number of ranks for each node is only a limit.

    /// Finds the counts filled in. The environment holds the line's own variables.
    void (*place)(const Node&, const Environment&, const LaunchLine&, LineLayout&);
    /// The ranks on a node, where a flag of its own implies them.
    std::optional<int> (*ranks_per_node)(const Node&, const LaunchLine&) = nullptr;
    /// The flags that leave the binding to `tilebind run`, for a line that has lost those binding flags that it could.
    std::vector<std::string> (*opening_flags)(const LaunchLine&, const Opening&) = nullptr;
};

/// Each is defined in a file of this folder.
extern const Dialect slurm_dialect, flux_dialect, pals_dialect, mpich_dialect, intel_dialect, open_mpi_4_dialect,
    open_mpi_5_dialect;

/// In the order in which they are tried on a line.
std::vector<const Dialect*> dialects();
/// Throws for a name that --launcher does not take.
const Dialect& dialect_named(std::string_view name);

/// As `take_flag`, for a flag of any launcher, as `tilebind audit` takes them among its own options.
std::optional<Flag> take_any_flag(std::span<const Word>& words);

}  // namespace tilebind
