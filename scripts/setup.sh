# shellcheck shell=bash
# What ./dev installs. Toolchains go in a folder of their own; system packages come from apt.
tools=${TILEBIND_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tilebind}
sycl_root=$tools/sycl
venv=$tools/venv
export NULL_GPUS_DIR=${NULL_GPUS_DIR:-$tools/null-gpus}
left_out=()
full= # Not empty where the slow tests' tools are wanted too.

# shellcheck disable=SC2034 # Read by ./dev.
build_packages=(g++ cmake make ninja-build pkg-config libhwloc-dev libcli11-dev libfmt-dev nlohmann-json3-dev)
# shellcheck disable=SC2034 # Read by ./dev.
test_packages=(ccache git libslurm-dev libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev mpich libmpich-dev openmpi-bin
    libopenmpi-dev hwloc-nox numactl python3-venv python3-dev debian-archive-keyring groff-base shellcheck)
# shellcheck disable=SC2034 # Read by ./dev.
slow_test_packages=(slurmctld slurmd slurm-client munge iproute2)
# For the sanitizers, whose programs take a third of the time to build and to start that GCC's take.
# shellcheck disable=SC2034 # Read by ./dev.
clang_packages=(clang libclang-rt-dev lld)

need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "dev: there is no apt here, so these are taken to be installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "dev: installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_conda_environment FOLDER PACKAGE...: fails if there is no conda to make it with.
need_conda_environment() {
    local folder=$1 conda
    shift
    [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && return
    conda=$(type -P micromamba || type -P mamba || type -P conda) || return 1
    echo "dev: installing $* in $folder" >&2
    rm -rf "$folder"
    "$conda" create -q -y -p "$folder" --override-channels -c conda-forge "$@" >/dev/null || return 1
    echo "$*" >"$folder/.packages"
}

# need_python_environment FOLDER PACKAGE...
need_python_environment() {
    local folder=$1
    shift
    [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && "$folder/bin/python" -c '' && return
    echo "dev: installing $* in $folder" >&2
    python3 -m venv --clear "$folder"
    # Python compiles a module when it is first imported, and few of these ever are.
    "$folder/bin/pip" install -q --disable-pip-version-check --no-cache-dir --no-compile "$@"
    echo "$*" >"$folder/.packages"
}

need_python_tools() {
    local wanted=(pytest==8.4.2 pytest-xdist ruff==0.14.0 mypy==1.18.2 'nanobind>=2.2' 'scikit-build-core>=0.10' 'mpi4py>=4.1' numpy)
    [[ $(cat "$venv/.packages" 2>/dev/null) == "${wanted[*]}" ]] && "$venv/bin/python" -c '' && return
    echo "dev: installing the Python tools in $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check "${wanted[@]}"
    # The release for DPC++ 2025.3. It runs on the SYCL toolchain below, not on a second copy.
    if [[ $(uname -m) == x86_64 ]]; then "$venv/bin/pip" install -q --disable-pip-version-check --no-deps dpctl==0.21.1; fi
    echo "${wanted[*]}" >"$venv/.packages"
}

# Exports where the tests find each optional toolchain, and records those that cannot be had.
need_toolchains() {
    local get_conda="install micromamba or conda, on x86-64" recipe
    if [[ ! $full ]]; then
        if [[ -f $sycl_root/.packages ]]; then export DPCPP_ROOT=$sycl_root; fi
    elif need_conda_environment "$sycl_root" dpcpp_linux-64=2025.3.2 intel-opencl-rt=2025.3.2; then
        export DPCPP_ROOT=$sycl_root
    else
        left_out+=("the SYCL, dpctl and example tests: $get_conda")
    fi
    if ! tests/rig/null-gpus /bin/true; then
        left_out+=("the tests on Intel's driver and on the test drivers: use Debian on x86-64")
    fi
    for recipe in scripts/tools/*.sh; do
        # shellcheck source=/dev/null
        source "$recipe"
    done
}
