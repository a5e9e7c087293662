"""The installed product, used from outside the checkout."""

import os
import re
import shutil
import sys

import pytest
from installs import install, unpack
from launches import MANY_CPUS
from manual import block, broken_links
from support import (
    BUILD,
    MASK,
    MPIEXEC,
    ROOT,
    SHOW_RANK,
    TILEBIND,
    copy_of_checkout,
    execute,
    json_lines,
    needs_sycl,
    sycl_environment,
)
from wheels import IN_THE_SOURCE, PIP, build_environment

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
        return install(folder)
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return unpack(next(folder.glob("*.tar.gz")), folder / "unpacked")


def assert_runs_the_main_job(*command, cwd):
    launch = [*MPIEXEC["mpich"], "-n", 2, *command, "run", "--node", "pvc:1x2", "--", *SHOW_RANK]
    assert sorted(got[MASK] for got in json_lines(execute(*launch, cwd=cwd).stdout)) == ["0", "1"]


def test_the_main_job(prefix):
    assert_runs_the_main_job(prefix / "bin" / "tilebind", cwd=prefix)


def test_the_installed_manual_is_whole(prefix):
    manual = prefix / "share/doc/tilebind"
    assert sorted(os.listdir(manual / "docs")) == sorted(set(os.listdir(ROOT / "docs")) - {"sphinx"})
    assert broken_links(manual) == []


def test_the_version_stands_in_one_place():
    version = execute(TILEBIND, "--version").stdout.split()[1]
    holders = execute("git", "grep", "-lE", rf"(^|[^.0-9a-z]){re.escape(version)}\b", cwd=ROOT).stdout.split()
    assert holders == ["CHANGELOG.md", "CMakeLists.txt"]
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version
    # A header cannot read it, and must change its tag with the C++ library's soname.
    assert 'abi_tag("tilebind_{}_{}")'.format(*version.split(".")) in (ROOT / "include/tilebind/sycl.hpp").read_text()


@pytest.mark.slow
@pytest.mark.xdist_group("packages")
def test_pip_installs_from_git_without_sycl(tmp_path):
    checkout, environment = copy_of_checkout(tmp_path / "checkout"), tmp_path / "environment"
    execute(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin" / "python"
    settings = [IN_THE_SOURCE, "--config-settings=cmake.define.TILEBIND_SYCL=OFF"]
    env = build_environment(sycl=False, base=tmp_path) | {"TMPDIR": tmp_path}
    execute(*PIP, "--python", python, "install", f"git+file://{checkout}", *settings, env=env, timeout=900)
    checkout.rename(tmp_path / "gone")
    script = "import tilebind, tilebind.sycl as s; print(tilebind.plan(12, 'aurora').ranks[3].devices, s.get_devices())"
    result = execute(python, "-c", script, cwd=tmp_path)
    assert result.stdout == "['gpu1.1'] []\n" and "SYCL module" in result.stderr
    for command in ([environment / "bin" / "tilebind"], [python, "-m", "tilebind"]):
        assert_runs_the_main_job(*command, cwd=tmp_path)


@pytest.mark.slow
@pytest.mark.xdist_group("packages")
def test_the_readmes_two_lines(tmp_path):
    checkout = copy_of_checkout(tmp_path / "checkout")
    (checkout / "app").write_text("#!/bin/sh\necho $TILEBIND_DEVICE\n")
    (checkout / "app").chmod(0o755)
    mpiexec = f'PATH=~/.local/bin:$PATH; mpiexec() {{ {MANY_CPUS} 208 mpiexec.mpich "$@"; }}\n'
    env = build_environment(sycl=False, base=tmp_path) | {"HOME": tmp_path, "TILEBIND_NODE": "aurora"}
    output = execute("bash", "-ec", mpiexec + block("README.md", "cmake"), env=env, cwd=checkout, timeout=900).stdout
    assert sorted(re.findall(r"^gpu.*", output, re.M)) == [f"gpu{card}.{tile}" for card in range(6) for tile in (0, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(("language", "source"), [("c", "app.c"), ("fortran", "app.f90")])
def test_the_manuals_paths_and_compiler_lines(prefix, tmp_path, language, source):
    page = f"docs/{language}.md"
    program = re.search(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)[1]
    (tmp_path / source).write_text(program)
    paths = block("docs/install.md", "export").replace("DIR", str(prefix))
    output = execute("bash", "-ec", f"{paths}{block(page, 'pkg-config')}./a.out", cwd=tmp_path).stdout
    assert f"Prints: {output.strip()}" in program and output.strip()


def test_a_cmake_project(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER)
    (tmp_path / "main.cpp").write_text(MAIN)
    execute("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    execute("cmake", "--build", "build", cwd=tmp_path)
    launch = execute(*MPIEXEC["mpich"], "-n", 2, tmp_path / "build" / "consumer", env={"TILEBIND_NODE": "pvc:1x2"})
    assert sorted(launch.stdout.split()) == ["gpu0.0", "gpu0.1"]


C_CONSUMER = """
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
set(CMAKE_CXX_STANDARD 17)
find_package(tilebind 0.3 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE tilebind::c)
"""


def test_the_c_target_leaves_a_projects_standard_alone(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(C_CONSUMER)
    main = 'int main() { printf("%ld %s", __cplusplus, tilebind_version()); }'
    (tmp_path / "main.cpp").write_text(f"#include <stdio.h>\n#include <tilebind.h>\n{main}")
    execute("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    execute("cmake", "--build", "build", cwd=tmp_path)
    standard, version = execute(tmp_path / "build" / "consumer").stdout.split()
    assert standard == "201703" and version in execute(TILEBIND, "--version").stdout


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
    assert complete("plan", "--per", "") == ["tile", "card", "slice"] and complete("ls", "--node", "au") == ["aurora"]
    assert complete("run", "--gpus-per-rank", "") == ["all"] and complete("run", "--no-sm") == ["--no-smt"]


def test_the_stable_library_exports_c_symbols_alone_and_loses_none():
    lines = execute("nm", "-D", "--defined-only", BUILD / "libtilebind.so.1").stdout.splitlines()
    exported = {line.split()[2].split("@")[0] for line in lines if " A TILEBIND_" not in line}
    released = set((ROOT / "tests" / "fixtures" / "c-symbols.txt").read_text().split())
    assert exported == released, "add new symbols to the fixture, and never remove one"


def test_the_command_links_no_vendor_library():
    needed = [line for line in execute("objdump", "-p", TILEBIND).stdout.splitlines() if "NEEDED" in line]
    assert {line.split()[1].split(".")[0].split("-")[0] for line in needed} <= {"libhwloc", "libc", "libm", "ld"}
