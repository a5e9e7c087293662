// One row for each program. The first that fits a command line counts.
#include "programs/known.hpp"

namespace tilebind {

const std::vector<KnownProgram>& known_programs() {
    using Means = KnownProgram::Meaning;
    static const std::vector<KnownProgram> table{
        {.name = "GROMACS",
         .commands = {"gmx", "gmx_*"},
         .subcommands = {"mdrun"},
         .choice = GpuChoice::blocks,
         .arguments = {{Means::threads, {"-nt", "-ntmpi", "-ntomp", "-ntomp_pme"}},
                       {Means::gpu_digits, {"-gpu_id", "-gputasks"}, {}, GpuChoice::blocks}},
         // On a GPU, a build without MPI stops if it is told a number of threads but none of ranks.
         .always_counts_threads = {"gmx", "gmx_d"},
         .pinning_flags = {"-pin"},
         .counts_machine = true},
        {.name = "LAMMPS",
         .commands = {"lmp", "lmp_*", "lammps*"},
         .arguments = {{Means::gpu_count, {"-k", "-kokkos"}, {"g", "gpus"}},
                       {Means::gpu_count, {"-pk", "-package"}, {"gpu"}, GpuChoice::blocks}}},
        {.name = "vLLM",
         .commands = {"vllm", "vllm.entrypoints.*"},
         .subcommands = {"serve", "bench", "run-batch"},
         .arguments = {{Means::gpu_factor, {"-tp", "--tensor-parallel-size", "--tensor_parallel_size"}},
                       {Means::gpu_factor, {"-pp", "--pipeline-parallel-size", "--pipeline_parallel_size"}},
                       {Means::gpu_factor, {"-dp", "--data-parallel-size", "--data_parallel_size"}}},
         .pinning_flags = {"--numa-bind"}},
        {.name = "SGLang",
         .commands = {"sglang", "sglang.launch_server", "sglang.bench_*"},
         .subcommands = {"serve"},
         .arguments = {{Means::gpu_factor, {"--tp", "--tp-size", "--tensor-parallel-size"}},
                       {Means::gpu_factor, {"--pp-size", "--pipeline-parallel-size"}},
                       {Means::gpu_factor, {"--dp", "--dp-size", "--data-parallel-size"}}}},
        {.name = "Kokkos",
         .own_arguments = {"--kokkos-*"},
         .choice = GpuChoice::by_rank,
         .arguments = {{Means::gpu_count, {"--kokkos-num-devices", "--kokkos-ndevices"}},
                       {Means::gpu_number, {"--kokkos-device-id", "--kokkos-device"}}}},
        {.name = "AMReX",
         .commands = {"warpx", "warpx.*", "impactx", "impactx.*", "hipace", "hipace.*"},
         .own_arguments = {"amrex.*", "amr.*"},
         .choice = GpuChoice::by_rank},
    };
    return table;
}

}  // namespace tilebind
