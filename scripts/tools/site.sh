# shellcheck shell=bash disable=SC2154
# What the tests of an installation need: Fortran, both module systems and the previous release.
[[ $full ]] || return 0
need_packages gfortran

# Debian cannot hold both module systems at once.
if need_conda_environment "$tools/modules/lmod" lmod && need_conda_environment "$tools/modules/tcl" environment-modules; then
    export TILEBIND_TEST_MODULES=$tools/modules
else
    left_out+=("the tests of the module file: $get_conda")
fi

# Release 0.1, installed beside its source.
previous=$tools/release-0.1
if [[ ! -e $previous/complete ]] && git cat-file -e 7dab913 2>/dev/null; then
    echo "dev: building release 0.1 in $previous" >&2
    rm -rf "$previous"
    mkdir -p "$previous/source"
    git archive 7dab913 | tar -x -C "$previous/source"
    cmake -G Ninja -S "$previous/source" -B "$previous/build" -DCMAKE_BUILD_TYPE=None -DTILEBIND_SYCL=OFF >/dev/null
    cmake --build "$previous/build" -j "$(nproc)" >/dev/null
    cmake --install "$previous/build" --prefix "$previous/prefix" >/dev/null
    rm -rf "$previous/build"
    touch "$previous/complete"
fi
if [[ -e $previous/complete ]]; then
    export TILEBIND_TEST_PREVIOUS=$previous
else
    left_out+=("the tests against release 0.1: fetch the whole history")
fi

# The tests build the portable packages as a user would, which installs their toolchain.
if [[ $(type -P micromamba mamba conda) ]]; then
    export TILEBIND_TEST_PORTABLE=$tools/portable
else
    left_out+=("the tests of the tarball and the wheel: $get_conda")
fi
