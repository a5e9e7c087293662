"""Thread counts, for the program that a rank starts."""

import json

import pytest
from launches import MANY_CPUS, TORCH, Launch, needs_torch, run, unsanitized
from support import MPIEXEC, ON_LOOPBACK, ask, execute, refusal

POOLS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_MAX_THREADS"]


def counts(node, *program, options=(), env=None, ranks=1):
    share = ask("run", "--node", node, "--rank", 0, "-n", ranks, "--dry-run", *options, "--", *program, env=env)
    return {name: int(value) for name, value in share["env"].items() if name in POOLS}


def under_a_pin(*program, options=(), env=None):
    """Open MPI pins each of two ranks to one core."""
    launch = [
        MANY_CPUS,
        224,
        "env",
        "HWLOC_SYNTHETIC=pack:2 core:56 pu:2(indexes=2*112:1*2)",
        *MPIEXEC["openmpi"],
        "-n",
        2,
    ]
    result = execute(
        *launch, "env", "-u", "HWLOC_SYNTHETIC", *run("dgx-h100", "--dry-run", "--json", *options), *program, env=env
    )
    share = json.loads(result.stdout.splitlines()[0])
    return {name: int(value) for name, value in share["env"].items() if name in POOLS}


@unsanitized
def test_a_rank_that_had_one_core_keeps_one_thread_whatever_its_program():
    for program in (["python3", "train.py"], ["sh", "-c", "python train.py"], ["./app"]):
        assert under_a_pin(*program) == {"OMP_NUM_THREADS": 1}
    assert under_a_pin("./app", env={"OMP_NUM_THREADS": 4}) == {}
    assert under_a_pin("./app", options=["--num-threads", "keep"]) == {}
    assert under_a_pin("./app", options=["--num-threads", "share"]) == dict.fromkeys(POOLS, 56)


def test_a_rank_that_had_all_cpus_gets_no_count():
    assert counts("dgx-h100", "python3", ranks=8) == counts("alps", "./app", ranks=4) == {}


@pytest.mark.slow
@needs_torch
@pytest.mark.parametrize(
    ("options", "count", "cpus"),
    [([], "1", 112), (["--no-share-cores"], "1", 28), (["--num-threads", "share"], "28", 28)],
)
def test_torchruns_workers_keep_their_one_thread_and_share_their_cores(options, count, cpus):
    torchrun = [f"{TORCH}/bin/torchrun", "--standalone", "--nproc-per-node", 2, "--no-python"]
    line = [*ON_LOOPBACK, *torchrun, "--local-addr", "127.0.0.1", "--", *run("dgx-h100", *options)]
    launch = Launch("dgx-h100", *line, env={"CUDA_VISIBLE_DEVICES": "2,3"})
    assert launch.column("OMP_NUM_THREADS") == [count] * 2 and [len(own) for own in launch.cpus] == [cpus] * 2


@unsanitized
@pytest.mark.parametrize("line", ["gmx mdrun", "gmx mdrun -ntmpi 2", "gmx_mpi mdrun -ntomp 1", "gmx_mpi mdrun -nt 1"])
def test_gromacs_keeps_its_own_count(line):
    assert under_a_pin(*line.split()) == {}
    assert counts("polaris", *line.split(), ranks=4, env={"OMP_NUM_THREADS": 64}) == {}


def test_gromacs_keeps_its_cpus_unless_it_is_given_a_count():
    """It divides the machine's CPUs by its ranks, so that 16 threads would spin on each share of 8."""
    rank = ["run", "--node", "polaris", "--rank", 0, "-n", 4, "--dry-run"]
    assert ask(*rank, "--", "gmx_mpi", "mdrun")["keep_cpus"]
    assert not ask(*rank, "--", "gmx_mpi", "mdrun", env={"OMP_NUM_THREADS": 8})["keep_cpus"]
    assert counts("polaris", "gmx_mpi", "mdrun", options=["--num-threads", "share"], ranks=4) == dict.fromkeys(POOLS, 8)


def test_pinned_threads_ask_for_a_count():
    assert counts("polaris", "./app", options=["--threads", "close"], ranks=4) == {"OMP_NUM_THREADS": 8}


def test_a_typed_count_reaches_every_pool():
    users = {"OMP_NUM_THREADS": 7, "MKL_NUM_THREADS": 5}
    assert counts("polaris", "./app", options=["--num-threads", 3], env=users, ranks=4) == dict.fromkeys(POOLS, 3)
    assert counts("polaris", "./app", options=["--num-threads", "share"], ranks=4) == dict.fromkeys(POOLS, 8)
    assert counts("polaris", "./app", options=["--num-threads", "keep"], env={"OMP_NUM_THREADS": 64}, ranks=4) == {}
    assert counts("polaris", "./app", env={"TILEBIND_OPTIONS": "--num-threads 3", **users}, ranks=4) == {}


@pytest.mark.parametrize(("count", "words"), [(9, "use --num-threads 8"), (0, "'0'"), ("all", "share or keep")])
def test_a_count_that_cannot_be_met_is_refused(count, words):
    assert words in refusal("plan", "--node", "polaris", "--num-threads", count)
