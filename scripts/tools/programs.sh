# shellcheck shell=bash disable=SC2154
# Real programs, which the tests start with and without tilebind. Sourced by need_toolchains.
[[ $full ]] || return 0
need_packages gromacs lammps
# PyTorch as users install it. Its wheels have GCC's OpenMP, which does not survive a fork as LLVM's does.
need_python_environment "$tools/torch" torch==2.16.0 deepspeed==0.20.4 accelerate==1.16.0 lightning==2.6.0 \
    datasets==5.2.0 scikit-learn==1.9.1 dask==2026.11.0 distributed==2026.11.0 ray==2.61.0 jax==0.8.2 \
    'mpi4py>=4.1' numexpr parsl submitit
need_python_environment "$tools/jupyter" ipykernel
export TILEBIND_TEST_TORCH=$tools/torch
