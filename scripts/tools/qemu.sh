# shellcheck shell=bash disable=SC2154
# QEMU, and a kernel for it that is unpacked but not installed. Sourced by need_toolchains.
[[ $full ]] || return 0
if [[ $(uname -m) != x86_64 ]] || ! apt-cache show linux-image-cloud-amd64 >/dev/null 2>&1; then
    left_out+=("the tests on a booted kernel: use Debian on x86-64")
    return 0
fi
need_packages qemu-system-x86 busybox-static
export TILEBIND_TEST_KERNEL=$tools/vmlinuz
if [[ ! -s $TILEBIND_TEST_KERNEL ]]; then
    echo "dev: unpacking a kernel as $TILEBIND_TEST_KERNEL" >&2
    (
        work=$(mktemp -d)
        trap 'rm -rf "$work"' EXIT
        chmod 777 "$work"
        cd "$work" || exit
        apt-get -qq download "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2; exit}')"
        dpkg --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz
        mv vmlinuz "$TILEBIND_TEST_KERNEL"
    )
fi
