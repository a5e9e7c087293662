"""Real, unchanged programs start and compute the same with tilebind as without it."""

import os
import re
import shutil
from pathlib import Path

import pytest
from launches import TORCH, needs_torch
from support import MPIEXEC, ON_LOOPBACK, OWN_CPUS, ROOT, TILEBIND, execute, json_lines, needs_two_cpus, write_node

pytestmark = [pytest.mark.slow, needs_two_cpus]
PROGRAMS = ROOT / "tests" / "programs"
PYTHON = f"{TORCH}/bin/python"
OPEN_MPI = [*MPIEXEC["openmpi"], "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "-n", 2]
TORCHRUN = [
    f"{TORCH}/bin/torchrun",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
    "--no-python",
    "--",
]
WATER = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spc.itp"
[ system ]
water
[ molecules ]
"""
MELT = """
lattice fcc 0.8442
region box block 0 5 0 5 0 5
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 3 1 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
fix move all nve
run 50
print "energy $(pe:%.6f)"
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}, which ./dev test --slow installs")


@pytest.fixture
def both_ways(tmp_path):
    """On two GPUs that are wired to this machine's CPUs in reverse."""
    cpus = f"0-{os.cpu_count() - 1}"
    fields = {"cores": [{"threads": [cpus]}], "allowed_cpus": cpus, "memories": [{"id": 0, "cpus": cpus}]}
    cards = [{"vendor": "nvidia", "cpus": str(cpu)} for cpu in (OWN_CPUS[1], OWN_CPUS[0])]
    variables = {
        "TILEBIND_NODE": write_node(tmp_path, cards, **fields),
        "TILEBIND": TILEBIND,
        "GLOO_SOCKET_IFNAME": "lo",
    }

    def start(launcher, *program, options=(), env=None):
        lines = ([*ON_LOOPBACK, *launcher, *binder, *program] for binder in ([], [TILEBIND, "run", *options, "--"]))
        return [execute(*line, env=variables | (env or {}), cwd=tmp_path, timeout=300) for line in lines]

    return start


def assert_same_result(alone, bound):
    results = [[got["result"] for got in json_lines(one.stdout)] for one in (alone, bound)]
    assert results[0] == results[1] != []


def assert_each_asks_for_its_own(bound):
    assert sorted((got["asked"], got["assigned"]) for got in json_lines(bound.stdout)) == [
        ("gpu0", "gpu0"),
        ("gpu1", "gpu1"),
    ]


@needs("gmx_mpi")
def test_gromacs(both_ways, tmp_path):
    (tmp_path / "topol.top").write_text(WATER)
    (tmp_path / "grompp.mdp").write_text("nsteps = 10\ncoulombtype = reaction-field\nrcoulomb = 0.8\nrvdw = 0.8\n")
    execute("gmx", "solvate", "-cs", "spc216", "-box", 2.5, "-o", "conf.gro", "-p", "topol.top", cwd=tmp_path)
    execute("gmx", "grompp", "-maxwarn", 2, cwd=tmp_path)
    lines = [([], f"gmx mdrun {counts}") for counts in ("-ntomp 1", "-nt 1", "-ntmpi 2")] + [
        (OPEN_MPI, "gmx_mpi mdrun")
    ]
    (tmp_path / "wrapper.sh").write_text('gmx_mpi mdrun "$@"\n')
    for launcher, line in [*lines, (OPEN_MPI, "sh wrapper.sh"), ([], "sh wrapper.sh")]:
        for old in tmp_path.glob("*md.log*"):
            old.unlink()
        both_ways(launcher, *line.split())
        # GROMACS keeps the first log under another name.
        logs = [log.read_text() for log in tmp_path.glob("*md.log*")]
        energies = [float(re.findall(r"LJ \(SR\).*Potential.*\n(.*)", log)[-1].split()[2]) for log in logs]
        assert len(energies) == 2 and energies[0] == pytest.approx(energies[1], rel=1e-4)
        assert len({tuple(re.findall(r"^Using \d+ (?:MPI|OpenMP) thread", log, re.M)) for log in logs}) == 1


@needs("lmp")
def test_lammps(both_ways, tmp_path):
    (tmp_path / "in.melt").write_text(MELT)
    alone, bound = (
        re.findall(r"^energy \S+$", one.stdout, re.M) for one in both_ways(OPEN_MPI, "lmp", "-in", "in.melt")
    )
    assert alone == bound != []


@needs_torch
@pytest.mark.parametrize("launcher", [OPEN_MPI, [*MPIEXEC["mpich"], "-n", 2]], ids=["openmpi", "mpich"])
def test_mpi4py_with_numpy(both_ways, launcher, tmp_path):
    # Debian gives MPICH's library another name than mpi4py's wheel expects.
    (tmp_path / "libmpi.so.12").symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
    env = {"MPI4PY_LIBMPI": f"libmpi.so.{40 if launcher is OPEN_MPI else 12}", "LD_LIBRARY_PATH": tmp_path}
    assert_same_result(*both_ways(launcher, PYTHON, PROGRAMS / "sum_of_products.py", env=env))


@needs_torch
def test_pytorch_with_workers_under_accelerate(both_ways):
    alone, bound = both_ways(TORCHRUN, PYTHON, PROGRAMS / "with_accelerate.py")
    assert_same_result(alone, bound)
    assert_each_asks_for_its_own(bound)


@needs_torch
def test_lightning(both_ways):
    alone, bound = both_ways(TORCHRUN, PYTHON, PROGRAMS / "with_lightning.py", options=["--see", "by-rank"])
    assert_same_result(alone, bound)
    assert_each_asks_for_its_own(bound)


@needs_torch
def test_jax(both_ways):
    alone, bound = both_ways(OPEN_MPI, PYTHON, PROGRAMS / "with_jax.py")
    assert_same_result(alone, bound)
    assert_each_asks_for_its_own(bound)
