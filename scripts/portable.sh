# shellcheck shell=bash disable=SC2154
# The release's files. The tarball and the wheel need nothing but glibc 2.28: they are built with conda-forge's compiler
# and sysroot, and a static hwloc of their own.
portable_root=$tools/portable
architectures=(x86_64 aarch64)
project_version=$(sed -n 's/^project(tilebind VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
own_python_version() { python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])'; }

# choose_target ARCHITECTURE: names its tools, and tells CMake if it is another than this machine's.
choose_target() {
    arch=$1
    if [[ " ${architectures[*]} " != *" $arch "* ]]; then
        echo "dev: '$arch' is not one of the architectures ${architectures[*]}" >&2
        return 2
    fi
    platform=linux-${arch/x86_64/64}
    target_root=$portable_root/$arch
    portable_cc=$target_root/compiler/bin/$arch-conda-linux-gnu-
    definitions=(TILEBIND_PORTABLE=ON TILEBIND_LARGE_UNITS=ON "TILEBIND_LICENCES=$target_root/licences")
    [[ $arch != "$HOSTTYPE" ]] || return 0
    # The command writes its own man page, so the build has to run it.
    need_packages qemu-user-static
    definitions+=(CMAKE_SYSTEM_NAME=Linux "CMAKE_SYSTEM_PROCESSOR=$arch" "CMAKE_CROSSCOMPILING_EMULATOR=qemu-$arch-static")
    export QEMU_LD_PREFIX=$target_root/compiler/$arch-conda-linux-gnu/sysroot
}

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
# --disable-pci would also end its reading of the PCI bus from those files, and with that every GPU and network card.
build_static_hwloc() {
    local prefix=$target_root/hwloc
    [[ $(cat "$prefix/.source" 2>/dev/null) == "from ${HWLOC_SOURCE:-Debian}" ]] && return
    echo "dev: building a static hwloc in $prefix" >&2
    rm -rf "$prefix"
    mkdir -p "$prefix/source"
    (
        cd "$prefix/source" || exit
        fetch_hwloc_source
        ./configure -q --host="$arch-conda-linux-gnu" --prefix="$prefix" --localstatedir=/var --enable-static --with-pic \
            --disable-{shared,dependency-tracking,libxml2,libudev,cairo,opencl,cuda,nvml,rsmi,levelzero,gl,readme} \
            CC="${portable_cc}gcc" CFLAGS="-O2 -w -ffunction-sections -fdata-sections -ffile-prefix-map=$PWD=." \
            AR="${portable_cc}ar" RANLIB="${portable_cc}ranlib" NM="${portable_cc}nm" STRIP="${portable_cc}strip" \
            PKG_CONFIG="$(type -P pkg-config)" PKG_CONFIG_LIBDIR="$prefix" PKG_CONFIG_PATH=""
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
    local name unpacked licences=$target_root/licences
    mkdir -p "$licences"
    cp "$target_root/hwloc/COPYING" "$licences/hwloc.txt"
    cat packaging/glibc-notice.txt "$target_root"/compiler/*/sysroot/usr/share/licenses/glibc/{COPYING.LIB,LICENSES} \
        >"$licences/glibc.txt"
    for name in cli11 fmt nlohmann_json; do
        [[ -s $licences/$name.txt ]] && continue
        unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$target_root/compiler/conda-meta/$name"-*.json)
        cat "$unpacked"/info/licenses/* >"$licences/$name.txt"
    done
}

need_conda() {
    need_conda_environment "$@" && return
    echo "dev: this needs $2 from conda-forge; install micromamba or conda" >&2
    return 1
}

# need_portable_toolchain ARCHITECTURE
need_portable_toolchain() {
    choose_target "$1"
    need_packages cmake ninja-build pkg-config make bzip2 ccache debian-archive-keyring
    local -A gcc=([x86_64]=12.4 [aarch64]=14.3)
    need_conda "$target_root/compiler" "gxx_impl_$platform=${gcc[$arch]}" "sysroot_$platform=2.28" \
        cli11=2.3 fmt=9.1 nlohmann_json=3.11
    # conda adds its own folder to the run path of whatever is linked. These are the compiler's rules without that.
    "${portable_cc}gcc" -dumpspecs >"$target_root/plain.specs"
    build_static_hwloc
    collect_licences
    export CC=${portable_cc}gcc CXX=${portable_cc}g++ LDFLAGS=-specs=$target_root/plain.specs CFLAGS='' CXXFLAGS=''
    export PKG_CONFIG_LIBDIR=$target_root/hwloc/lib/pkgconfig PKG_CONFIG_PATH='' CMAKE_PREFIX_PATH=$target_root/compiler
    # The wheel's build shares the tarball's objects, although Python sets a locale where there is none.
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_SLOPPINESS=locale
    CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
    export CMAKE_BUILD_PARALLEL_LEVEL
    mkdir -p dist
}

# tarball [ARCHITECTURE]
tarball() (
    need_portable_toolchain "${1:-$HOSTTYPE}"
    local build=build-tarball-$arch
    cmake -G Ninja -B "$build" "${definitions[@]/#/-D}" -DCMAKE_BUILD_TYPE=Release --log-level=WARNING >/dev/null
    cmake --build "$build"
    cpack --config "$build/CPackConfig.cmake" -B "$build/package" >/dev/null
    mv -v "$build/package/tilebind-$project_version-linux-$arch.tar.gz" dist/
)

# wheel [PYTHON_VERSION [ARCHITECTURE]]
wheel() (
    local version=${1:-$(own_python_version)}
    need_portable_toolchain "${2:-$HOSTTYPE}"
    local python=$portable_root/python-$version build=build-wheel-$arch-$version
    need_conda "$python" "python=$version" pip patchelf
    [[ -x $python/bin/auditwheel ]] ||
        "$python/bin/python" -m pip install -q --root-user-action=ignore 'nanobind>=2.2' 'scikit-build-core>=0.10' auditwheel
    if [[ $arch != "$HOSTTYPE" ]]; then
        # This machine's Python runs the build, with the headers and the file names of the other's.
        CONDA_SUBDIR=$platform CONDA_OVERRIDE_GLIBC=2.28 need_conda "$target_root/python-$version" "python=$version"
        definitions+=("Python_INCLUDE_DIR=$target_root/python-$version/include/python$version")
        export _PYTHON_HOST_PLATFORM=linux-$arch SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-$arch-linux-gnu.so
    fi
    rm -rf "$build/package"
    SKBUILD_CMAKE_BUILD_TYPE=Release "$python/bin/python" -m pip wheel -q --no-build-isolation -w "$build/package" . \
        --config-settings=build-dir="$build" "${definitions[@]/#/--config-settings=cmake.define.}"
    # It gives a tag only to a wheel that has earned it. For another architecture it must choose the tag, which may be older.
    local tag=auto
    [[ $arch != "$HOSTTYPE" ]] || tag=manylinux_2_28_$arch
    PATH=$python/bin:$PATH auditwheel repair --only-plat --plat "$tag" -w dist "$build"/package/*.whl
)

# The archive is also Python's source distribution. The Spack recipe holds its checksum, and so cannot be inside it.
archive() {
    local archive=dist/tilebind-$project_version.tar.gz
    need_packages python3-venv
    need_python_environment "$tools/archive" 'scikit-build-core>=0.10'
    "$tools/archive/bin/python" -c 'import scikit_build_core.build as backend; backend.build_sdist("dist")' >/dev/null
    sed "s/@VERSION@/$project_version/; s/@SHA256@/$(sha256sum "$archive" | cut -d' ' -f1)/" packaging/spack/package.py >dist/package.py
    echo "$archive"
}

# release [PYTHON_VERSION...]
release() {
    local target version
    (($#)) || set -- "$(own_python_version)"
    archive
    for target in "${architectures[@]}"; do
        stage "the tarball for $target" tarball "$target"
        for version; do stage "the wheel for $target and Python $version" wheel "$version" "$target"; done
    done
    (cd dist && sha256sum package.py "tilebind-$project_version"[.-]* | tee SHA256SUMS)
}
