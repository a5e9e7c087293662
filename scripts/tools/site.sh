# shellcheck shell=bash disable=SC2154
# What the tests of an installation need: Fortran, both module systems and the history.
[[ $full ]] || return 0
need_packages gfortran

# Debian cannot hold both module systems at once.
if need_conda_environment "$tools/modules/lmod" lmod && need_conda_environment "$tools/modules/tcl" environment-modules; then
    export TILEBIND_TEST_MODULES=$tools/modules
else
    left_out+=("the tests of the module file: $get_conda")
fi

git cat-file -e 7dab913 2>/dev/null || left_out+=("the examples of the earlier releases: fetch the whole history")

# The tests build the portable packages as a user would, which installs their toolchain.
if [[ $(type -P micromamba mamba conda) ]]; then
    export TILEBIND_TEST_PORTABLE=$tools/portable
else
    left_out+=("the tests of the tarball and the wheel: $get_conda")
fi
