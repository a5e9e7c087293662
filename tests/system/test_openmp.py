"""Where the threads of real OpenMP runtimes sit, as the kernel tells."""

import pytest
from support import OWN_CPUS, ROOT, TOOLS, execute, needs_two_cpus, tilebind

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
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openmp")
    execute("gcc", "-fopenmp", "-c", ROOT / "tests" / "rig" / "omp_threads.c", cwd=folder)
    execute("gcc", "omp_threads.o", *request.param, cwd=folder)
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
