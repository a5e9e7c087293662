# shellcheck shell=bash disable=SC2154
# The launchers that Debian lacks. Sourced by need_toolchains.
[[ $full ]] || return 0
torch_root=$tools/torch
need_packages iproute2 parallel
python_version=$("$venv/bin/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
if need_conda_environment "$torch_root" "python=$python_version" 'pytorch=*=cpu_generic*' pip; then
    export TILEBIND_TEST_TORCH=$torch_root
    [[ -x $torch_root/bin/deepspeed ]] ||
        "$torch_root/bin/python" -m pip install -q --disable-pip-version-check --root-user-action=ignore deepspeed==0.18.2 parsl
else
    left_out+=("the tests under torchrun, DeepSpeed and Parsl: $get_conda")
fi
for mpi in openmpi=5.0.11 mvapich=4.1 impi_rt=2021.17.0; do
    need_conda_environment "$tools/mpi/${mpi%=*}" "$mpi" || left_out+=("the tests under ${mpi%=*}: $get_conda")
done
export TILEBIND_TEST_MPI=$tools/mpi
