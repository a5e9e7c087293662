"""Real launchers."""

import getpass
import os
import shlex
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import (
    MASK,
    MPIEXEC,
    OWN_CPUS,
    SHOW_RANK,
    TILEBIND,
    ask,
    clean_environment,
    execute,
    json_lines,
    needs_two_cpus,
    numbers,
    plan,
    tilebind,
)

pytestmark = needs_two_cpus
RUN = [TILEBIND, "run", "--node", "pvc:1x2", "--"]
REPORT = [TILEBIND, "report", "--node", "pvc:1x2"]


def launched(*command, rank, env=None):
    return sorted(json_lines(execute(*command, *SHOW_RANK, env=env).stdout), key=lambda got: int(got[rank]))


def assert_planned(ranks, *options):
    shares = plan("pvc:1x2", "-n", len(ranks), *options)
    assert [(got["cpus"], got[MASK]) for got in ranks] == [
        (numbers(share["cpus"]), share["env"][MASK]) for share in shares
    ]


@pytest.mark.parametrize(("name", "rank"), [("mpich", "PMI_RANK"), ("openmpi", "OMPI_COMM_WORLD_RANK")])
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["direct", "wrapped"])
def test_ranks_get_disjoint_cores(name, rank, wrapper):
    first, second = launched(*MPIEXEC[name], "-n", 2, *wrapper, *RUN, rank=rank)
    assert not set(first["cpus"]) & set(second["cpus"])
    assert_planned([first, second])


def test_open_mpis_pin_is_not_the_grant():
    openmpi, rank = [*MPIEXEC["openmpi"], "-n", 1], "OMPI_COMM_WORLD_RANK"
    assert launched(*openmpi, rank=rank)[0]["cpus"] != OWN_CPUS
    assert_planned(launched(*openmpi, *RUN, rank=rank))


def test_a_pinned_wrapper_with_a_clean_environment_is_not_the_launcher():
    names = [f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "LOCAL_RANK", "LOCAL_SIZE")]
    passed = " ".join(f"{name}=${name}" for name in names)
    wrapper = ["sh", "-c", f'exec env -i sh -c \'env "$@"; true\' sh {passed} "$@"', "sh"]
    assert_planned(launched(*MPIEXEC["openmpi"], "-n", 1, *wrapper, *RUN, rank=names[0]))


def test_the_launchers_own_affinity_is_the_grant():
    ranks = launched("taskset", "-c", OWN_CPUS[1], *MPIEXEC["mpich"], "-n", 2, *RUN, rank="PMI_RANK")
    assert [got["cpus"] for got in ranks] == [[OWN_CPUS[1]]] * 2


def test_the_inner_launcher_wins():
    assert_planned(
        launched(*MPIEXEC["openmpi"], "-n", 1, "--bind-to", "none", *MPIEXEC["mpich"], "-n", 2, *RUN, rank="PMI_RANK")
    )


@pytest.mark.parametrize(
    "launcher", [[*MPIEXEC["mpich"], "-l"], [*MPIEXEC["openmpi"], "--tag-output"]], ids=["mpich", "openmpi"]
)
def test_report_and_audit(launcher):
    verdict = ask("audit", input=execute(*launcher, "-n", 2, *RUN, *REPORT).stdout)
    assert (verdict["ranks"], verdict["findings"]) == (2, [])
    careless = execute(*launcher, "-n", 2, "taskset", "-c", OWN_CPUS[0], *REPORT, env={MASK: "0"}).stdout
    assert {finding["kind"] for finding in ask("audit", input=careless, status=1)["findings"]} == {
        "shared_cores",
        "shared_device",
        "idle_device",
    }


@pytest.mark.parametrize("options", [["-n", 2], ["-n", 1, "--cpus", OWN_CPUS[-1], "--mem", "local"]], ids=str)
def test_open_mpis_flags(options):
    flags = shlex.split(tilebind("plan", "--node", "pvc:1x2", *options, "--for", "openmpi").stdout)
    assert_planned(launched(*MPIEXEC["openmpi"], *flags, rank="OMPI_COMM_WORLD_RANK"), *options[2:])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(ready):
    deadline = time.monotonic() + 30
    while not ready():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def slurm():
    """A one-node Slurm on loopback, with a key of its own. Its sockets need a short path."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = {"SLURM_CONF": folder / "slurm.conf", "PATH": os.environ["PATH"] + ":/usr/sbin"}

        def start(*command):
            daemon = subprocess.Popen(
                command, env=clean_environment(env), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        shape = " ".join(execute("slurmd", "-C", env=env).stdout.split()[1:6])
        env["SLURM_CONF"].write_text(f"""
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={getpass.getuser()}
SlurmdUser={getpass.getuser()}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
MpiDefault=none
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 {shape}
PartitionName=all Nodes=localhost Default=YES
""")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        files = [
            f"--{name}={folder}/munge.{name.split('-')[0]}" for name in ("socket", "key-file", "pid-file", "seed-file")
        ]
        start("munged", "--foreground", "--force", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "localhost")
        wait_until(lambda: execute("sinfo", "-ho", "%t", env=env, status=None).stdout.strip() == "idle")
        yield env


def test_run_under_srun(slurm):
    assert_planned(launched("srun", "--exclusive", "-n", 2, *RUN, rank="SLURM_PROCID", env=slurm))
    assert ask("audit", input=execute("srun", "-l", "-n", 2, *RUN, *REPORT, env=slurm).stdout)["ranks"] == 2


def test_a_slurm_job_keeps_to_its_own_cores(slurm):
    [given], [got] = (
        launched("srun", "-n", 1, "--cpu-bind=cores", *run, rank="SLURM_PROCID", env=slurm) for run in ([], RUN)
    )
    assert set(got["cpus"]) <= set(given["cpus"]) < set(OWN_CPUS)


def test_slurms_flags(slurm):
    options = ["-n", 2, "--mem", "local"]
    flags = tilebind("plan", "--node", "pvc:1x2", *options, "--for", "slurm").stdout.split()
    ranks = launched("srun", "--exclusive", "-N", 1, *flags, rank="SLURM_PROCID", env=slurm)
    assert [got["cpus"] for got in ranks] == [numbers(share["cpus"]) for share in plan("pvc:1x2", *options)]
    assert "policy: bind" in execute("srun", "--exclusive", "-N", 1, *flags, "numactl", "--show", env=slurm).stdout
