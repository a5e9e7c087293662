"""The installed product, used from outside the checkout."""

import shutil
import tarfile

import pytest
from support import BUILD, MASK, MPIEXEC, ROOT, SHOW_RANK, TILEBIND, execute, json_lines, needs_sycl, sycl_environment

CONSUMER = """
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
find_package(tilebind 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE tilebind::tilebind)
"""
MAIN = """
#include <iostream>
#include <tilebind/tilebind.hpp>
int main() {
    try {
        tilebind::load_node("pvc:0x0", {});
    } catch (const tilebind::Error&) {
        std::cout << tilebind::bind().share.devices.at(0).name() + '\\n';
    }
}
"""


@pytest.fixture(scope="module", params=["install", "cpack"])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "install":
        execute("cmake", "--install", BUILD, "--prefix", folder)
        return folder
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder / "unpacked")
    return next((folder / "unpacked").iterdir())


def test_the_main_job(prefix):
    launch = [*MPIEXEC["mpich"], "-n", 2, prefix / "bin" / "tilebind", "run", "--node", "pvc:1x2", "--", *SHOW_RANK]
    assert sorted(got[MASK] for got in json_lines(execute(*launch, cwd=prefix).stdout)) == ["0", "1"]


def test_a_cmake_project(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER)
    (tmp_path / "main.cpp").write_text(MAIN)
    execute("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    execute("cmake", "--build", "build", cwd=tmp_path)
    launch = execute(*MPIEXEC["mpich"], "-n", 2, tmp_path / "build" / "consumer", env={"TILEBIND_NODE": "pvc:1x2"})
    assert sorted(launch.stdout.split()) == ["gpu0.0", "gpu0.1"]


def test_the_c_example_through_pkg_config(prefix, tmp_path):
    description = next(prefix.glob("**/tilebind.pc"))
    flags = execute("pkg-config", "--cflags", "--libs", description).stdout.split()
    shutil.copy(ROOT / "examples" / "list_devices.c", tmp_path)
    execute("cc", "-std=c99", "-pedantic-errors", "list_devices.c", *flags, cwd=tmp_path)
    lines = execute(
        tmp_path / "a.out", "polaris", env={"LD_LIBRARY_PATH": description.parent.parent}
    ).stdout.splitlines()
    assert (lines[3], lines[4]) == ("gpu3 is cuda:gpu:3", "rank 0: [gpu3] on CPUs 0-7")


@needs_sycl
def test_the_sycl_module_is_found(prefix):
    assert "opencl:cpu:0" in execute(prefix / "bin" / "tilebind", "ls", "--live", env=sycl_environment()).stdout


def test_the_man_page_and_completion(prefix):
    page = execute("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/tilebind.1")
    assert "--gpus-per-rank K|all" in page.stdout and page.stderr == ""

    def complete(*words):
        script = 'source "$0"; COMP_WORDS=(tilebind "$@"); COMP_CWORD=$#; _tilebind; echo "${COMPREPLY[@]}"'
        return execute(
            "bash", "-c", script, prefix / "share/bash-completion/completions/tilebind", *words
        ).stdout.split()

    assert complete("pl") == ["plan"] and complete("run", "--cor") == ["--cores-per-rank"]
    assert complete("plan", "--per", "") == ["tile", "card", "slice"] and complete("ls", "--node", "a") == ["aurora"]


def test_the_exported_c_symbols_only_grow():
    lines = execute("nm", "-D", "--defined-only", BUILD / "libtilebind.so.1").stdout.splitlines()
    exported = {line.split()[2].split("@")[0] for line in lines if " T tilebind_" in line}
    released = set((ROOT / "tests" / "fixtures" / "c-symbols.txt").read_text().split())
    assert exported == released, "add new symbols to the fixture, and never remove one"


def test_the_command_links_no_vendor_library():
    needed = [line for line in execute("objdump", "-p", TILEBIND).stdout.splitlines() if "NEEDED" in line]
    assert {line.split()[1].split(".")[0].split("-")[0] for line in needed} <= {"libhwloc", "libc", "libm", "ld"}
