"""What each earlier release's manual shows still compiles and runs."""

import re
import sys

import pytest
from installs import install, libdir, pkg_config
from support import RIG, ROOT, SYCL, execute, needs_sycl, sycl_environment

RELEASES = {"0.1": "7dab913", "0.2": "7202d0f", "0.3": "24dae21"}
has_history = execute("git", "cat-file", "-e", RELEASES["0.1"], cwd=ROOT, status=None).returncode == 0
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not has_history, reason="needs the project's whole history")]
PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(old C CXX)
find_package(tilebind 0.1 REQUIRED)
add_executable(list_devices examples/list_devices.c)
target_link_libraries(list_devices tilebind::tilebind)
"""
DEVICES_OF_POLARIS = "gpu3 is cuda:gpu:3\nrank 0: [gpu3] on CPUs 0-7\n"


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    """A folder with that release's manual, examples and headers."""
    execute("sh", "-c", f"git archive {RELEASES[request.param]} docs examples include | tar -x -C {tmp_path}", cwd=ROOT)
    return tmp_path


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


def test_the_programs_of_its_manual(release, prefix):
    pages = "".join(page.read_text() for page in sorted((release / "docs").glob("*.md")))
    programs = re.findall(r"^```(c|cpp|fortran)\n(.*?)^```", pages, re.S | re.M)
    compilers = {
        "c": ["cc", "app.c"],
        "cpp": ["c++", "-std=c++20", "app.cpp"],
        "fortran": ["gfortran", *pkg_config(prefix, "--variable=fortran_source"), "app.f90"],
    }
    for language, program in programs:
        (release / compilers[language][-1]).write_text(program)
        execute(*compilers[language], *pkg_config(prefix, "--cflags", "--libs"), cwd=release)
        output = execute(release / "a.out", env={"LD_LIBRARY_PATH": libdir(prefix)}).stdout
        assert output.strip() == re.search(r"Prints: (.*?)( \*/)?$", program, re.M)[1]
    assert len(programs) >= 2


@needs_sycl
def test_the_python_of_its_manual(release, site):
    env = site | sycl_environment(ZE_FLAT_DEVICE_HIERARCHY="COMBINED")
    output = execute(RIG, sys.executable, "-m", "doctest", "-v", release / "docs/python.md", env=env).stdout
    assert re.search(r"^[1-9]\d* passed", output, re.M)


def test_its_example_builds_with_cmake(release, prefix):
    (release / "CMakeLists.txt").write_text(PROJECT)
    execute("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=release)
    execute("cmake", "--build", ".", cwd=release)
    assert (
        DEVICES_OF_POLARIS
        in execute(release / "list_devices", "polaris", env={"LD_LIBRARY_PATH": libdir(prefix)}).stdout
    )


def test_a_c_program_with_its_header_needs_only_todays_c_library(release, prefix):
    execute("cc", "-Iinclude", "examples/list_devices.c", f"-L{libdir(prefix)}", "-ltilebind", cwd=release)
    assert "tilebind_cxx" not in execute("objdump", "-p", release / "a.out").stdout
    assert DEVICES_OF_POLARIS in execute(release / "a.out", "polaris", env={"LD_LIBRARY_PATH": libdir(prefix)}).stdout


@needs_sycl
def test_its_examples_with_sycl_compile(release, prefix):
    flags = ["-std=c++20", "-fsyntax-only", "-w", f"-idirafter{SYCL}/include", *pkg_config(prefix, "--cflags")]
    for name in ("solver_library", "mpi_sycl"):
        execute("mpicxx.openmpi", *flags, f"examples/{name}.cpp", cwd=release)
