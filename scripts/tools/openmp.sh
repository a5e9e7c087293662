# shellcheck shell=bash disable=SC2154
# The OpenMP runtimes beside GCC's. Sourced by need_toolchains.
[[ $full ]] || return 0
need_packages libomp5
need_wheels "$tools/intel-openmp" intel-openmp==2025.3.2 || left_out+=("the tests of Intel's OpenMP: use x86-64")
