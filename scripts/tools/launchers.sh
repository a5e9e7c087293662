# shellcheck shell=bash disable=SC2154
# The launchers that Debian lacks. Sourced by need_toolchains.
[[ $full ]] || return 0
torch_root=$tools/torch
python_version=$("$venv/bin/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
if need_conda_environment "$torch_root" "python=$python_version" 'pytorch=*=cpu_generic*'; then
    export TILEBIND_TEST_TORCH=$torch_root
else
    left_out+=("the torchrun test: $get_conda")
fi
