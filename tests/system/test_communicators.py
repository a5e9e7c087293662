"""Binding by communicator in C, C++ and Fortran, each compiled with the program's own MPI."""

import pytest
from communicators import UNBOUND, CommunicatorTests, planned
from installs import install, libdir, pkg_config
from launches import run
from support import BUILD, ROOT, execute

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("communicators")]
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
C_SOURCE, FORTRAN_SOURCE = ROOT / "tests/rig/mpi_bind.c", ROOT / "tests/fortran/mpi_bind.F90"
COMPILERS = {
    "c": ["mpicc", "-std=c99", "-pedantic", *WARNINGS, C_SOURCE],
    "c++": ["mpicxx", "-std=c++17", "-DOMPI_SKIP_MPICXX", *WARNINGS, "-x", "c++", C_SOURCE, "-x", "none"],
    "mpi": ["mpif90", "-DMPI_MODULE=mpi", "-DCOMMUNICATOR=integer", FORTRAN_SOURCE],
    "mpi_f08": ["mpif90", "-DMPI_MODULE=mpi_f08", "-DCOMMUNICATOR=type(MPI_Comm)", FORTRAN_SOURCE],
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


def build(prefix, folder, language, mpi):
    compiler, *words = COMPILERS[language]
    if compiler == "mpif90":
        modules = [pkg_config(prefix, f"--variable={name}_source")[0] for name in ("fortran", "fortran_mpi")]
        words = [*WARNINGS, *modules, *words]
    execute(f"{compiler}.{mpi}", *words, *pkg_config(prefix, "--cflags", "--libs"), cwd=folder)
    return mpi, [folder / "a.out"], {"LD_LIBRARY_PATH": libdir(prefix)}


class TestEveryLanguage(CommunicatorTests):
    @pytest.fixture(
        scope="class", params=["c mpich", "c openmpi", "c++ mpich", "mpi mpich", "mpi_f08 mpich", "mpi_f08 openmpi"]
    )
    def program(self, request, prefix, tmp_path_factory):
        return build(prefix, tmp_path_factory.mktemp("program"), *request.param.split())


def test_halves_under_run_keep_their_shares(prefix, tmp_path):
    program = build(prefix, tmp_path, "c", "mpich")
    assert CommunicatorTests.launch(program, "halves", before=run("polaris")) == (planned("-n", 4), "")


def test_halves_are_refused_where_no_launcher_counts_the_ranks(prefix, tmp_path):
    hidden = ["env", "-u", "MPI_LOCALRANKID", "-u", "MPI_LOCALNRANKS"]
    ranks, notes = CommunicatorTests.launch(build(prefix, tmp_path, "c", "mpich"), "halves", before=hidden)
    assert ranks == [(1, *UNBOUND)] * 4 and "--gpus or --part" in notes


def test_a_fortran_rank_with_a_bad_option_holds_nobody_up(prefix, tmp_path):
    ranks, notes = CommunicatorTests.launch(build(prefix, tmp_path, "mpi", "mpich"), "world", "", "--per=crad")
    assert [rank[0] for rank in ranks] == [0, 0, 1, 1] and notes.count("crad") == 2


@pytest.mark.parametrize("library", ["libtilebind.so.1", "libtilebind_cxx.so"])
def test_the_libraries_link_no_mpi(library):
    assert "MPI_" not in execute("nm", "-D", "--undefined-only", BUILD / library).stdout
