"""A library in C or C++17, built against the installed package, reaches its device on Intel's real driver."""

import re

import pytest
from driver_trees import AmdTree, IntelTree, made_up_agents, needs_drivers
from installs import install, libdir, pkg_config
from support import HIERARCHIES, HIERARCHY, MASK, MPIEXEC, ROOT, SELECTOR, SYCL, TOOLS, execute, needs_sycl

pytestmark = [needs_drivers, pytest.mark.slow, pytest.mark.xdist_group("solver")]
ADDRESSES = ["0000:18:00.0", "0001:42:00.0"]
LEVEL_ZERO = TOOLS / "null-gpus/usr/lib/x86_64-linux-gnu/libze_loader.so.1"
# The loader needs the rig's newer C library, which it gets when it runs.
UNRESOLVED = "-Wl,--allow-shlib-undefined"
DEVICES = {
    "tiles": [f"{address}, tile {tile}" for address in ADDRESSES for tile in (0, 1)],
    "cards": [f"{address}, the whole card" for address in ADDRESSES],
}
every_scaling = pytest.mark.parametrize(
    ("hierarchy", "scaling"), [(one, "tiles") for one in HIERARCHIES] + [(one, "cards") for one in HIERARCHIES[1:]]
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="module")
def app(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("solver")
    defines = {
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_C_FLAGS": "-Wall -Wextra -Werror",
        "CMAKE_EXE_LINKER_FLAGS": UNRESOLVED,
        "CMAKE_SKIP_RPATH": "ON",
        "MPI_EXECUTABLE_SUFFIX": ".mpich",
        "LEVEL_ZERO_INCLUDE": TOOLS / "on-driver/include",
        "LEVEL_ZERO_LIBRARY": LEVEL_ZERO,
    }
    execute("cmake", "-GNinja", "-B", folder, ROOT / "examples/solver", *(f"-D{n}={v}" for n, v in defines.items()))
    execute("cmake", "--build", folder)
    return folder / "app"


@pytest.fixture
def on_driver(prefix, tmp_path):
    tree = IntelTree(tmp_path / "tree", dict.fromkeys(ADDRESSES, "max1550"))
    # The tree's CPUs are not this machine's.
    env = {"LD_LIBRARY_PATH": f"{libdir(prefix)}:{SYCL}/lib", "TILEBIND_OPTIONS": "--keep-cpus"}
    # MPICH's UCX would take over mmap, which the rig must see.
    env["UCX_MEM_EVENTS"] = "no"

    def launch(*program, ranks=1, **more):
        return tree.on_driver(*program, before=[*MPIEXEC["mpich"], "-n", ranks], **env, **more)

    return launch


@every_scaling
def test_the_driver_confirms_the_chosen_device(app, on_driver, hierarchy, scaling):
    devices = DEVICES[scaling]
    for index, device in enumerate(devices):
        result = on_driver(app, scaling, index, **{HIERARCHY: hierarchy})
        assert result.stdout == f"device {index} of {len(devices)}: {device}\n", result.stderr


@every_scaling
def test_each_rank_gets_another(app, on_driver, hierarchy, scaling):
    devices = DEVICES[scaling]
    result = on_driver(app, scaling, ranks=len(devices), **{HIERARCHY: hierarchy})
    expected = [f"device {index} of {len(devices)}: {device}" for index, device in enumerate(devices)]
    assert sorted(result.stdout.splitlines()) == expected, result.stderr


@pytest.fixture(scope="module")
def sycl_app(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("solver_sycl")
    defines = {
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_CXX_COMPILER": f"{SYCL}/bin/icpx",
        "CMAKE_CXX_FLAGS": "-O0 -Wall -Wextra -Werror",
        "CMAKE_EXE_LINKER_FLAGS": UNRESOLVED,
        "MPI_EXECUTABLE_SUFFIX": ".mpich",
    }
    flags = [f"-D{name}={value}" for name, value in defines.items()]
    execute("cmake", "-GNinja", "-B", folder, ROOT / "examples/solver_sycl", *flags)
    assert set(re.findall(r"-std=\S+", (folder / "build.ninja").read_text())) == {"-std=c++17"}
    execute("cmake", "--build", folder, timeout=600)
    return folder / "app"


@needs_sycl
@every_scaling
@pytest.mark.parametrize("how", [[], ["unbound"]], ids=["bound", "unbound"])
def test_each_rank_of_the_sycl_solver_gets_another(sycl_app, on_driver, hierarchy, scaling, how):
    devices = DEVICES[scaling]
    result = on_driver(sycl_app, scaling, *how, ranks=len(devices), **{HIERARCHY: hierarchy})
    expected = [f"device {index} of {len(devices)}: {device}" for index, device in enumerate(devices)]
    assert sorted(result.stdout.splitlines()) == expected, result.stderr


@needs_sycl
def test_the_sycl_solver_names_the_hierarchies_that_have_cards(sycl_app, on_driver):
    flat = on_driver(sycl_app, "cards", **{HIERARCHY: "FLAT"})
    assert flat.returncode == 1 and "COMPOSITE or COMBINED" in flat.stderr


def test_under_a_mask(app, on_driver):
    result = on_driver(app, "tiles", 1, **{HIERARCHY: "COMPOSITE", MASK: "1"})
    assert result.stdout == f"device 1 of 2: {ADDRESSES[1]}, tile 1\n", result.stderr


def test_what_cannot_be_had_gives_a_message(app, on_driver):
    assert "there is no device 4" in on_driver(app, "tiles", 4).stderr
    flat = on_driver(app, "cards", **{HIERARCHY: "FLAT"})
    assert flat.returncode == 1 and "gpu0 does not show as a device" in flat.stderr


def test_fortran_reaches_a_tile_under_composite_and_a_card_under_combined(prefix, on_driver, tmp_path):
    sources = [*pkg_config(prefix, "--variable=fortran_source"), ROOT / "tests/fortran/reach_device.f90"]
    execute("gfortran", *sources, *pkg_config(prefix, "--libs"), LEVEL_ZERO, UNRESOLVED, cwd=tmp_path)
    for hierarchy, scaling, index, expected in [("COMPOSITE", 0, 3, "gpu1.1"), ("COMBINED", 1, 1, "gpu1")]:
        result = on_driver(tmp_path / "a.out", scaling, index, **{HIERARCHY: hierarchy})
        name, address, uuid, drivers_uuid = result.stdout.split()
        assert (name, address, uuid) == (expected, ADDRESSES[1], drivers_uuid.lower())


@pytest.fixture(scope="module")
def numbers(prefix, tmp_path_factory):
    program = tmp_path_factory.mktemp("numbers") / "numbers"
    flags = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{libdir(prefix)}"]
    execute("cc", ROOT / "tests/rig/runtime_numbers.c", *flags, "-o", program)
    return program


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({HIERARCHY: "FLAT", MASK: "1,2"}, ["gpu0.1 0 -1", "gpu1.0 1 -1"]),
        ({HIERARCHY: "COMBINED", MASK: "2,3"}, ["gpu1.0 0 -1", "gpu1.1 1 -1"]),
        ({HIERARCHY: "COMPOSITE"}, ["gpu0.0 0 0", "gpu0.1 0 1", "gpu1.0 1 0", "gpu1.1 1 1"]),
        ({HIERARCHY: "FLAT", SELECTOR: "level_zero:1,3"}, ["gpu0.1 0 -1", "gpu1.1 1 -1"]),
    ],
    ids=str,
)
def test_intels_openmp_offload_has_the_device_at_its_number(numbers, tmp_path, env, expected):
    tree = IntelTree(tmp_path, dict.fromkeys(ADDRESSES, "max1550"))
    result = tree.on_driver(numbers, "openmp", LD_LIBRARY_PATH=f"{TOOLS}/intel-openmp/lib:{SYCL}/lib", **env)
    assert result.stdout.splitlines() == [f"{line} same" for line in expected], result.stderr


@pytest.mark.parametrize("env", [{}, {"ROCR_VISIBLE_DEVICES": "2,0"}, {SELECTOR: "hip:1,2"}], ids=str)
def test_hip_has_the_device_at_its_number(numbers, tmp_path, env):
    tree = AmdTree(tmp_path, made_up_agents([(bus, 1, 100 + bus) for bus in (0xC1, 0x03, 0x83)]))
    rows = [line.split() for line in tree.on_driver(numbers, "hip", **env).stdout.splitlines()]
    assert len(rows) == (2 if env else 3) and all(ours == hips for *_, ours, hips in rows)
