# shellcheck shell=bash disable=SC2154
# The launchers that Debian lacks. Sourced by need_toolchains.
[[ $full ]] || return 0
need_packages iproute2 parallel
for mpi in openmpi=5.0.11 mvapich=4.1 impi_rt=2021.17.0; do
    need_conda_environment "$tools/mpi/${mpi%=*}" "$mpi" || left_out+=("the tests under ${mpi%=*}: $get_conda")
done
export TILEBIND_TEST_MPI=$tools/mpi
