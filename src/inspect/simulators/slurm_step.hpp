#pragma once

#include "simulators/layout.hpp"

// Where srun puts tasks on a node that is otherwise empty.
namespace tilebind {

/// As 2311 for 23.11. From these on, Slurm places tasks otherwise.
namespace slurm_release {
inline constexpr int oldest = 2205;
inline constexpr int fills_nearest_gpu = 2302;  ///< Under --gpu-bind=single:N.
inline constexpr int nearest_gpus_per_task = 2311;
inline constexpr int pools_threads = 2311;  ///< A step's cores are counted for all of its tasks together.
inline constexpr int inherits_cpu_count = 2311;
inline constexpr int binds_lone_task = 2511;
inline constexpr int keeps_whole_step = 2605;  ///< A step without -c has all CPUs, whichever GPUs it asks for.
inline constexpr int newest = 2605;
}  // namespace slurm_release

/// What an srun line asks for, which its CPUs and its GPUs both depend on.
struct SlurmStep {
    SlurmStep(const Node& machine, const Environment& variables, const LaunchLine& launch, LineLayout& layout);

    /// Whether a task's GPUs follow from its CPUs.
    [[nodiscard]] bool binds_gpus_by_cpus() const;

    const Node& node;
    const Environment& environment;
    const LaunchLine& line;
    int release;
    std::string cpu_bind;
    std::string gpu_bind;  ///< Also where another flag implies it.
    std::vector<DeviceId> gpus;
    int gpus_of_node = 0;
    bool counts_gpus = false;        ///< Otherwise it is taken to have them all.
    bool is_exclusive = false;       ///< Its job has asked for whole nodes, and so answers for all their GPUs.
    bool holds_whole_nodes = false;  ///< Also where the site gives them unasked.
};

/// By the partition and the QOS that the line or its job names.
bool site_gives_whole_nodes(const Node& node, const LaunchLine& line);
void place_slurm_cpus(const SlurmStep& step, LineLayout& layout);
/// After the CPUs.
void place_slurm_gpus(const SlurmStep& step, LineLayout& layout);
void lay_out_slurm(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout);

}  // namespace tilebind
