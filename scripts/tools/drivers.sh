# shellcheck shell=bash disable=SC2154
# Vendors' headers, drivers and communication libraries. Sourced by need_toolchains.
# need_wheels FOLDER WHEEL...: unpacks packages from PyPI, without what they depend on.
need_wheels() {
    local folder=$1
    shift
    [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && return
    echo "dev: installing $* in $folder" >&2
    rm -rf "$folder"
    "$venv/bin/pip" install -q --disable-pip-version-check --no-deps --ignore-installed --prefix "$folder" "$@" || return 1
    echo "$*" >"$folder/.packages"
}

need_wheels "$tools/cuda" nvidia-cuda-runtime-cu12==12.9.79 nvidia-nvml-dev-cu12==12.9.79 ||
    left_out+=("the tests on the NVIDIA test driver: pip could not fetch NVIDIA's headers")
[[ $full ]] || return 0

need_packages ucx-utils libfabric-bin
if need_conda_environment "$tools/rocm" hip-runtime-amd=6.3.3; then
    for vendor in intel amd; do
        tests/rig/on-driver "$vendor" / /bin/true || left_out+=("the tests on $vendor's driver: use Debian on x86-64")
    done
else
    left_out+=("the tests on the real drivers: $get_conda")
fi
need_wheels "$tools/sycl-2026" dpctl==0.22.1 intel-{sycl-rt,cmplr-lib-rt,cmplr-lib-ur}==2026.2.1 umf==1.2.0 tcmlib==1.6.0 ||
    left_out+=("the tests on DPC++ 2026: use x86-64")
need_wheels "$tools/oneccl" oneccl-cpu{,-devel}==2022.1.2 || left_out+=("the oneCCL test: use x86-64")
