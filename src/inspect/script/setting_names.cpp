#include "script/setting_names.hpp"

#include "base/names.hpp"
#include "base/text.hpp"

namespace tilebind {
namespace {

// tests/system/test_layers.py checks that every variable in the source has one of these words.
const Names setting_words{"ALPS",     "APPTAINERENV", "CCL",     "CRAY",    "CUDA",
                          "DEVICE",   "DEVICES",      "FI",      "FLUX",    "GOMP",
                          "GPU",      "GPUS",         "HIP",     "HOROVOD", "HWLOC",
                          "HYDRA",    "JAX",          "JSM",     "KMP",     "KOKKOS",
                          "LOCAL",    "LSB",          "MALLOC",  "MASTER",  "MPI",
                          "MPIBIND",  "MPICH",        "MPIEXEC", "MPIR",    "MV2",
                          "MVP",      "NCCL",         "NUMEXPR", "OMP",     "OMPI",
                          "ONEAPI",   "PALS",         "PARSL",   "PATH",    "PBS",
                          "PET",      "PMI",          "PMIX",    "PRTE",    "PYTHON",
                          "RANK",     "ROCR",         "SALLOC",  "SBATCH",  "SINGULARITYENV",
                          "SLURM",    "SLURMD",       "SRUN",    "SYCL",    "THREADS",
                          "TILEBIND", "TORCHELASTIC", "UCX",     "UR",      "WORLD",
                          "ZE",       "ZEX"};

}  // namespace

bool may_be_setting(std::string_view name) {
    return std::ranges::any_of(split(name, '_'), [](std::string_view word) { return is_among(word, setting_words); });
}

}  // namespace tilebind
