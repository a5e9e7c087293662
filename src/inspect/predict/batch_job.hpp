#pragma once

#include "script/variables.hpp"
#include "simulators/dialects.hpp"

// What a script asks of its scheduler, and what it then holds on its first node.
namespace tilebind {

struct BatchJob {
    enum class Scheduler { none, slurm, pbs, flux };
    Scheduler scheduler = Scheduler::none;
    std::vector<Flag> flags;  ///< Slurm's as they stand; of the others, the counts.
    std::optional<int> nodes;
    std::optional<int> ranks_per_node;
    std::optional<int> ranks;
    std::optional<CpuSet> cpus;  ///< Unless it has them all. Empty if it is not known which.
    std::vector<DeviceId> gpus;  ///< As its mask counts them; none if it has no mask.
    bool guesses_cpu_unit = false;
    std::string unread_directives;  ///< The prefix of another scheduler's.
    std::vector<std::string> notes;
    std::vector<std::string> cpu_notes;  ///< Why `cpus` are unknown or few.
    std::vector<Assumption> assumptions;

    /// Those of `gpus`.
    [[nodiscard]] std::vector<DeviceId> leaves(const Node& node) const;
    [[nodiscard]] Variables mask(const Node& node, const Environment& environment) const;
};

/// By the script's directives. `options` are those of an `sbatch` or `salloc` line, which go before them.
BatchJob batch_job(const Node& node, const Environment& environment, std::string_view script,
                   const std::vector<Flag>& options = {});
/// Sets what the scheduler tells the script.
void set_job_variables(const Node& node, const Environment& environment, const BatchJob& job,
                       ShellVariables& variables);
/// What a command prints that asks about the job or its node, such as `nvidia-smi -L`.
std::optional<std::string> job_answer(const Node& node, const BatchJob& job, std::span<const Word> words);

}  // namespace tilebind
