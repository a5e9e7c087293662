# shellcheck shell=bash disable=SC2154
# The packages that need nothing but glibc 2.28: conda-forge's compiler and sysroot, and a static hwloc of their own.
portable_root=$tools/portable
portable_cc=$portable_root/compiler/bin/$(uname -m)-conda-linux-gnu-

# Puts hwloc's source in the current folder: the archive HWLOC_SOURCE, else that of this Debian release.
fetch_hwloc_source() {
    if [[ ${HWLOC_SOURCE:-} ]]; then
        tar -xf "$HWLOC_SOURCE" --strip-components=1
        return
    fi
    if ! command -v apt-get >/dev/null; then
        echo "dev: set HWLOC_SOURCE to the absolute path of a source archive of hwloc 2.9 or a later 2.x" >&2
        return 1
    fi
    # The system's own lists stay as they are.
    mkdir -p apt/{lists,cache/archives}/partial
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | grep -m1 '/debian/ [a-z]*$' |
        sed 's|^|deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] |; s|$| main|' >apt/source.list
    local apt=(apt-get -qq -oDir::Etc::SourceList="$PWD/apt/source.list" -oDir::Etc::SourceParts=/dev/null
        -oDir::State::Lists="$PWD/apt/lists" -oDir::Cache="$PWD/apt/cache" -oAPT::Sandbox::User="$(id -un)")
    (cd apt && "${apt[@]}" update && "${apt[@]}" source --download-only hwloc >/dev/null)
    tar -xf apt/hwloc_*.orig.tar.* --strip-components=1
}

# Linux's own files tell hwloc all that tilebind asks of it, so it needs no plugin and no other library.
build_static_hwloc() {
    local prefix=$portable_root/hwloc
    [[ $(cat "$prefix/.source" 2>/dev/null) == "from ${HWLOC_SOURCE:-Debian}" ]] && return
    echo "dev: building a static hwloc in $prefix" >&2
    rm -rf "$prefix"
    mkdir -p "$prefix/source"
    (
        cd "$prefix/source" || exit
        fetch_hwloc_source
        ./configure -q --prefix="$prefix" --localstatedir=/var --enable-static --with-pic \
            --disable-{shared,dependency-tracking,libxml2,libudev,pci,cairo,opencl,cuda,nvml,rsmi,levelzero,gl,readme} \
            CC="${portable_cc}gcc" CFLAGS="-O2 -w -ffunction-sections -fdata-sections -ffile-prefix-map=$PWD=."
        make -s -j "$(nproc)" -C include install
        make -s -j "$(nproc)" -C hwloc install
        install -D -m644 -t "$prefix/lib/pkgconfig" hwloc.pc
        cp COPYING "$prefix"
    ) >/dev/null
    rm -rf "$prefix/source"
    echo "from ${HWLOC_SOURCE:-Debian}" >"$prefix/.source"
}

# Of the libraries that the packages hold a copy of. conda keeps them where it unpacked each.
collect_licences() {
    local name unpacked
    mkdir -p "$portable_root/licences"
    cp "$portable_root/hwloc/COPYING" "$portable_root/licences/hwloc.txt"
    cat packaging/glibc-notice.txt "$portable_root"/compiler/*/sysroot/usr/share/licenses/glibc/{COPYING.LIB,LICENSES} \
        >"$portable_root/licences/glibc.txt"
    for name in cli11 fmt nlohmann_json; do
        [[ -s $portable_root/licences/$name.txt ]] && continue
        unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$portable_root/compiler/conda-meta/$name"-*.json)
        cat "$unpacked"/info/licenses/* >"$portable_root/licences/$name.txt"
    done
}

need_portable_toolchain() {
    local platform=linux-${HOSTTYPE/x86_64/64}
    need_packages cmake ninja-build pkg-config make bzip2 ccache debian-archive-keyring
    if ! need_conda_environment "$portable_root/compiler" "gxx_impl_$platform=12.4" "sysroot_$platform=2.28" \
        cli11=2.3 fmt=9.1 nlohmann_json=3.11; then
        echo "dev: the portable packages are built with conda-forge's compiler; install micromamba or conda" >&2
        return 1
    fi
    # conda adds its own folder to the run path of whatever is linked. These are the compiler's rules without that.
    "${portable_cc}gcc" -dumpspecs >"$portable_root/plain.specs"
    build_static_hwloc
    collect_licences
    export CC=${portable_cc}gcc CXX=${portable_cc}g++ LDFLAGS=-specs=$portable_root/plain.specs CFLAGS='' CXXFLAGS=''
    export PKG_CONFIG_LIBDIR=$portable_root/hwloc/lib/pkgconfig PKG_CONFIG_PATH='' CMAKE_PREFIX_PATH=$portable_root/compiler
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD
    CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
    export CMAKE_BUILD_PARALLEL_LEVEL
    mkdir -p dist
}

tarball() {
    need_portable_toolchain
    cmake -G Ninja -B build-tarball -DTILEBIND_PORTABLE=ON -DTILEBIND_LICENCES="$portable_root/licences" --log-level=WARNING >/dev/null
    cmake --build build-tarball
    cpack --config build-tarball/CPackConfig.cmake -B build-tarball/package >/dev/null
    mv -v build-tarball/package/*.tar.gz dist/
}

# wheel [PYTHON_VERSION]
wheel() {
    local version=${1:-$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')}
    local python=$portable_root/python-$version
    need_portable_toolchain
    need_conda_environment "$python" "python=$version" pip patchelf
    [[ -x $python/bin/auditwheel ]] ||
        "$python/bin/python" -m pip install -q --root-user-action=ignore 'nanobind>=2.2' 'scikit-build-core>=0.10' auditwheel
    rm -rf build-wheel/package
    "$python/bin/python" -m pip wheel -q --no-build-isolation -w build-wheel/package . \
        --config-settings={build-dir=build-wheel,cmake.define.TILEBIND_PORTABLE=ON,cmake.define.TILEBIND_LICENCES="$portable_root/licences"}
    # It gives the tag only to a wheel that has earned it.
    PATH=$python/bin:$PATH auditwheel repair --only-plat --plat "manylinux_2_28_$HOSTTYPE" -w dist build-wheel/package/*.whl
}
