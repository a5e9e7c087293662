"""What the compiler and the linker cannot hold apart by themselves."""

import graphlib
import re

from support import BUILD, ROOT, execute

PUBLIC = [*(ROOT / "include").rglob("*.h*")]


def own_includes(source):
    return re.findall(r'^#include "(\w+)/', source.read_text(), re.M)


def test_the_folders_of_the_source_depend_one_way():
    folders = [folder for folder in (ROOT / "src").glob("*/*") if folder.is_dir()]
    uses = {
        folder.name: {used for source in folder.iterdir() for used in own_includes(source)} - {folder.name}
        for folder in folders
    }
    assert len(uses) == len(folders) and "base" in uses["plan"]
    graphlib.TopologicalSorter(uses).prepare()


def test_an_installed_header_needs_no_other():
    assert {used for header in PUBLIC for used in own_includes(header)} == {"tilebind"}


def test_the_installed_headers_are_cxx17():
    """It is SYCL 2020's standard, and hypre's. The tests of the examples compile those that need SYCL or MPI."""
    flags = ["-std=c++17", "-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    execute("c++", *flags, f"-I{ROOT}/include", "-xc++", "-", input="#include <tilebind/tilebind.hpp>")


def test_no_two_folders_define_one_type():
    """They are compiled apart, so the linker would merge two such types without a word."""
    texts = [header.read_text() for header in [*PUBLIC, *(ROOT / "src").rglob("*.hpp")]]
    pattern = r"^(?:struct|class|enum class) (\w+)(?: final)? [:{]"
    names = [name for text in texts if "namespace tilebind {" in text for name in re.findall(pattern, text, re.M)]
    assert "Node" in names and {name for name in names if names.count(name) > 1} == set()


def test_the_cxx_library_exports_only_what_its_headers_declare():
    symbols = execute("nm", "-DC", "--defined-only", BUILD / "libtilebind_cxx.so").stdout
    exported = set(re.findall(r"^\w+ \w tilebind::(?:\w+::)*(\w+)", symbols, re.M))
    declared = set(re.findall(r"\w+", "".join(header.read_text() for header in PUBLIC)))
    assert "plan" in exported and exported - declared == set()


def test_the_slurm_plugin_holds_no_simulator_and_no_reader_of_scripts():
    symbols = execute("nm", "-C", BUILD / "tilebind_spank.so").stdout
    assert "tilebind::advice_for" in symbols
    assert not re.search(r"tilebind::.*(lay_out_|_dialect|Shell|CLI::)", symbols)


def test_the_audit_takes_every_variable_that_it_reads_for_a_setting():
    """Launches that differ in any other variable share one prediction."""
    words = set(re.findall(r'"(\w+)"', (ROOT / "src/inspect/script/setting_names.cpp").read_text()))
    folders = ["core", "bind", "inspect/predict", "inspect/simulators", "inspect/audit"]
    sources = [source for folder in folders for source in (ROOT / "src" / folder).rglob("*.[ch]pp")]
    names = {name for source in sources for name in re.findall(r'"([A-Z][A-Z0-9]*_[A-Z0-9_]*)"', source.read_text())}
    assert {name for name in names if not words & set(name.split("_"))} == {"PCI_BUS_ID", "FASTEST_FIRST"}
