"""Where the threads of real OpenMP runtimes sit, as the kernel tells."""

import pytest
from launches import MANY_CPUS
from support import BUILD, MPIEXEC, OWN_CPUS, ROOT, TOOLS, execute, needs_two_cpus, tilebind

pytestmark = needs_two_cpus
INTEL = TOOLS / "intel-openmp" / "lib"
installed = [pytest.mark.slow, pytest.mark.skipif(not INTEL.is_dir(), reason="needs what ./dev test --slow sets up")]
# LLVM's and Intel's runtimes also serve the calls that GCC emits.
RUNTIMES = [
    pytest.param(["-lgomp"], id="gcc"),
    pytest.param(["-l:libomp.so.5"], id="llvm", marks=installed),
    pytest.param([INTEL / "libiomp5.so", f"-Wl,-rpath,{INTEL}"], id="intel", marks=installed),
]
FIRST, SECOND = OWN_CPUS[0], OWN_CPUS[-1]


@pytest.fixture(scope="module", params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def program(runtime, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openmp")
    execute("gcc", "-fopenmp", "-c", ROOT / "tests" / "rig" / "omp_threads.c", cwd=folder)
    execute("gcc", "omp_threads.o", *runtime, cwd=folder)
    return folder / "a.out"


def threads(program, *options, cpus=f"{FIRST},{SECOND}", **env):
    output = tilebind("run", "--smt", "--cpus", cpus, *options, "--", program, env=env).stdout
    return [list(map(int, line.split())) for line in output.splitlines()]


def test_without_the_option_threads_float_inside_the_share(program):
    assert threads(program) == [[FIRST, SECOND]] * 2


@pytest.mark.parametrize("how", ["close", "spread"])
@pytest.mark.parametrize(
    "env", [{}, {"KMP_AFFINITY": "none", "GOMP_CPU_AFFINITY": SECOND, "OMP_PLACES": "sockets"}], ids=str
)
def test_each_thread_sits_on_its_place(program, how, env):
    assert threads(program, "--threads", how, **env) == [[FIRST], [SECOND]]


def test_inherited_places_lead_no_thread_out_of_the_share(program):
    assert threads(program, cpus=SECOND, GOMP_CPU_AFFINITY=FIRST, KMP_AFFINITY="norespect,compact") == [[SECOND]]


TILEBIND_C = [BUILD / "libtilebind.so.1", f"-Wl,-rpath,{BUILD}"]
ON_TWO_CPUS = ["taskset", "-c", f"{FIRST},{SECOND}"]


@pytest.fixture(scope="module")
def binder(runtime, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openmp")
    execute("gcc", "-fopenmp", f"-I{ROOT}/include", "-c", ROOT / "tests/rig/omp_bind.c", cwd=folder)
    execute("gcc", "omp_bind.o", *runtime, *TILEBIND_C, cwd=folder)
    return folder / "a.out"


def bound(binder, rank, ranks, options="", when="", before=ON_TWO_CPUS, **env):
    """Each thread's CPUs after tilebind_bind(), and the notes on OpenMP."""
    result = execute(*before, binder, rank, ranks, f"--smt --cpus {FIRST},{SECOND} {options}", when, env=env)
    notes = "".join(line for line in result.stderr.splitlines() if "OpenMP" in line)
    return [list(map(int, line.split())) for line in result.stdout.splitlines()], notes


@pytest.mark.parametrize("when", ["", "after-region"])
@pytest.mark.parametrize("options", ["", "--num-threads keep"])
def test_a_loaded_runtime_gets_the_shares_count(binder, options, when):
    assert bound(binder, 1, 2, options, when) == ([[SECOND]], "")


@pytest.mark.parametrize("when", ["", "after-region"])
def test_a_runtime_that_started_on_one_core_keeps_one_thread_unless_asked(binder, when):
    pinned = [*ON_TWO_CPUS, *MPIEXEC["mpich"], "-n", 1, "taskset", "-c", FIRST]
    assert bound(binder, 0, 1, when=when, before=pinned) == ([[FIRST, SECOND]], "")
    assert bound(binder, 0, 1, "--num-threads share", when, before=pinned) == ([[FIRST, SECOND]] * 2, "")


def test_the_users_count_and_the_programs_stay(binder):
    assert bound(binder, 1, 2, when="after-region", OMP_NUM_THREADS=65)[0] == [[SECOND]] * 65
    assert bound(binder, 0, 1, when="one-thread") == ([[FIRST, SECOND]], "")


def test_fixed_places_lead_no_thread_out_and_get_a_note(binder):
    threads, notes = bound(binder, 1, 2, when="after-region", OMP_PROC_BIND="true", OMP_NUM_THREADS=65)
    assert threads == [[SECOND]] * 65 and "fixed its places" in notes


def test_places_are_fixed_before_main_only_by_gccs_runtime(binder, runtime):
    threads, notes = bound(binder, 1, 2, OMP_PROC_BIND="true")
    assert threads == [[SECOND]] and ("fixed its places" in notes) == (runtime == ["-lgomp"])
    threads, notes = bound(binder, 0, 1, "--threads close")
    if runtime == ["-lgomp"]:
        assert threads == [[FIRST, SECOND]] * 2 and "pins no thread" in notes
    else:
        assert (threads, notes) == ([[FIRST], [SECOND]], "")


def test_a_child_that_is_forked_after_a_binding_can_use_openmp(binder):
    result = execute(MANY_CPUS, 4, binder, 1, 2, "--node pvc:1x2", "fork", env={"OMP_PLACES": "cores"}, timeout=20)
    assert result.stdout.strip() != ""


@pytest.mark.parametrize("when", ["", "after-region"])
def test_the_main_threads_place_is_not_taken_for_the_job(binder, when):
    threads, notes = bound(binder, 0, 1, when=when, OMP_PROC_BIND="true")
    assert len(threads) == 2 and {cpu for cpus in threads for cpu in cpus} == {FIRST, SECOND} and notes == ""


def test_binding_inside_a_parallel_region_gets_a_note(binder):
    assert "outside any parallel region" in bound(binder, 1, 2, when="in-region")[1]


@pytest.mark.slow
def test_a_fortran_program(runtime, tmp_path):
    sources = [ROOT / "fortran/tilebind.f90", ROOT / "tests/fortran/omp_bind.f90"]
    execute("gfortran", "-fopenmp", "-c", *sources, cwd=tmp_path)
    execute("gfortran", "tilebind.o", "omp_bind.o", *runtime, *TILEBIND_C, cwd=tmp_path)
    launch = execute(*ON_TWO_CPUS, *MPIEXEC["mpich"], "-n", 2, tmp_path / "a.out")
    assert sorted(map(int, launch.stdout.split())) == [FIRST, SECOND]
