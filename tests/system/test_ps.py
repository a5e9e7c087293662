"""`ps` on live jobs under real launchers."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from running_jobs import APP, job, wait_for
from slurm_rig import PRETEND_SLURM
from support import (
    BUILD,
    MASK,
    MPIEXEC,
    OWN_CPUS,
    TILEBIND,
    ask,
    clean_environment,
    execute,
    needs_two_cpus,
    numbers,
    refusal,
    tilebind,
)

pytestmark = needs_two_cpus
NODE = ["--node", "pvc:1x2"]
RUN = [TILEBIND, "run", *NODE, "--"]
FIRST, SECOND = OWN_CPUS[0], OWN_CPUS[-1]
CARELESS = ["taskset", "-c", FIRST, "env", f"{MASK}=0", "OMP_NUM_THREADS=4"]
FAULTS = {"shared_cores", "shared_device", "idle_device", "too_many_threads"}
TORCH = os.environ.get("TILEBIND_TEST_TORCH")
LAUNCHERS = [
    pytest.param([*MPIEXEC["mpich"], "-n", 2], id="mpich"),
    pytest.param([*MPIEXEC["openmpi"], "-n", 2], id="openmpi"),
    pytest.param([*MPIEXEC["openmpi"], "-n", 1, "--bind-to", "none", *MPIEXEC["mpich"], "-n", 2], id="nested"),
    pytest.param(
        [*PRETEND_SLURM, "srun", "-N1", "-n2"],
        id="slurm",
        marks=[
            pytest.mark.slow,
            pytest.mark.xdist_group("slurm"),
            pytest.mark.skipif(os.geteuid() != 0, reason="needs root"),
        ],
    ),
    pytest.param(
        [f"{TORCH}/bin/torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "--no-python", "--"],
        id="torchrun",
        marks=[
            pytest.mark.slow,
            pytest.mark.skipif(not TORCH, reason="needs PyTorch, which ./dev test --full sets up"),
        ],
    ),
]


def launch_of(pids, *arguments):
    """The processes and the kinds of findings of one launch, among any others that run here."""
    seen = ask("ps", *NODE, *arguments, status=None)
    [launch] = {one["launch"] for one in seen["processes"] if one["pid"] in pids}
    kinds = {finding["kind"] for finding in seen["findings"] if finding["launch"] == launch}
    return [one for one in seen["processes"] if one["launch"] == launch], kinds


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_good_job_and_a_bad_one(launcher, tmp_path):
    with job(tmp_path / "good", *launcher, *RUN, *APP) as (first, pids):
        processes, kinds = launch_of(pids)
        assert (sorted(one["pid"] for one in processes), kinds) == (pids, set())
        assert [(one["rank"], one["devices"][0]["name"]) for one in processes] == [(0, "gpu0.0"), (1, "gpu0.1")]
        assert [numbers(one["cpus"]) for one in processes] == [
            sorted(os.sched_getaffinity(one["pid"])) for one in processes
        ]
        # Slurm's tasks do not descend from srun.
        for named in [pids] if "srun" in launcher else [pids, [first.pid]]:
            assert launch_of(pids, *named)[0] == [one | {"launch": 0} for one in processes]
        assert "2 ranks on 1 node: no findings" in tilebind("ps", *NODE, *pids).stdout
    with job(tmp_path / "bad", *launcher, *CARELESS, *APP) as (first, pids):
        assert launch_of(pids)[1] == FAULTS
        assert "gpu0.0=0-1!" in tilebind("ps", *NODE, "--draw", *pids, status=1).stdout


def test_each_launch_is_judged_apart(tmp_path):
    mpiexec = [*MPIEXEC["mpich"], "-n", 2]
    with job(tmp_path / "a", *mpiexec, *RUN, *APP) as (_, one), job(tmp_path / "b", *mpiexec, *RUN, *APP) as (_, other):
        seen = ask("ps", *NODE, ",".join(map(str, one + other)))
        assert len(seen["launches"]) == 2 and any("several run on" in note for note in seen["notes"])
        half = tilebind("ps", *NODE, one[0])
        assert "only 1 of the launch's 2 ranks" in half.stderr and "no findings" not in half.stdout


def test_the_program_stands_for_its_rank_and_not_its_wrapper_or_helper(tmp_path):
    app = "import os, time\nif not os.fork(): time.sleep(2); os._exit(0)\n"
    app += "print(os.getpid(), file=open('pids', 'a'), flush=True); time.sleep(100)"
    wrapper = f'{MASK}=$MPI_LOCALRANKID timeout 100 "$@"; true'
    command = [
        *MPIEXEC["mpich"],
        "-n",
        2,
        "-bind-to",
        "hwthread",
        "sh",
        "-c",
        wrapper,
        "sh",
        sys.executable,
        "-S",
        "-c",
        app,
    ]
    with job(tmp_path, *command, program="python") as (_, pids):
        processes, _ = launch_of(pids)
        assert sorted(one["pid"] for one in processes) == pids
        assert [[gpu["name"] for gpu in one["devices"]] for one in processes] == [["gpu0.0"], ["gpu0.1"]]


def test_processes_without_a_launcher_are_judged_together(tmp_path):
    with (
        job(tmp_path / "a", *CARELESS, *APP, ranks=1) as (_, one),
        job(tmp_path / "b", *CARELESS, *APP, ranks=1) as (_, other),
    ):
        assert launch_of(one, *one, *other)[1] == FAULTS
        assert not {*one, *other} & {seen["pid"] for seen in ask("ps", *NODE, status=None)["processes"]}
    with job(tmp_path / "c", TILEBIND, "run", *NODE, "--gpus", "gpu0.1", "numactl", "-m", 0, *APP, ranks=1) as (
        _,
        pids,
    ):
        [seen] = [one for one in launch_of(pids)[0] if one["pid"] in pids]
        assert (seen["devices"][0]["name"], seen["memory_policy"], seen["memory"]) == ("gpu0.1", "bind", "0")


def test_busy_threads_count_whatever_started_them(tmp_path):
    source = """#include <pthread.h>
    static void* spin(void* unused) { for (;;) {} return unused; }
    int main(void) { pthread_t thread; for (int i = 0; i < 2; ++i) pthread_create(&thread, 0, spin, 0); spin(0); }"""
    execute("cc", "-x", "c", "-", "-pthread", "-o", tmp_path / "spin", input=source)
    with job(
        tmp_path, "taskset", "-c", SECOND, "sh", "-c", "echo $$ >> pids; exec ./spin", ranks=1, program="spin"
    ) as (_, pids):
        wait_for(lambda: len(os.listdir(f"/proc/{pids[0]}/task")) == 3)
        [process], kinds = launch_of(pids, *pids)
        assert (process["threads"], kinds) == (3, {"too_many_threads"})


def python_job(folder, source, *before):
    """Runs the source, says so, and waits. Children that it forks end with it."""
    start = "import ctypes, os, threading, time\n"
    start += "def spin(parent):\n    while os.getppid() == parent: pass\n    os._exit(0)\n"
    end = "\nprint(os.getpid(), file=open('pids', 'a'), flush=True); time.sleep(100)"
    return job(folder, *before, sys.executable, "-S", "-c", start + source + end, ranks=1, program="python")


def test_busy_children_on_one_of_a_ranks_cpus_count(tmp_path):
    source = (
        f"threading.Thread(target=time.sleep, args=[100], daemon=True).start(); os.sched_setaffinity(0, [{SECOND}])"
    )
    source += "\nme = os.getpid()\nfor _ in range(2): os.fork() or spin(me)"
    with python_job(tmp_path, source) as (_, pids):
        [finding] = ask("ps", "--node", "pvc:1x1", *pids, status=1)["findings"]
        execute("sh", "-c", finding["fix"])
        assert sorted(os.sched_getaffinity(pids[0])) == OWN_CPUS
    assert f"2 busy threads and child processes on 1 CPU ({SECOND})" in finding["message"]


def test_openmps_pin_of_the_main_thread_is_named_as_the_cause(tmp_path):
    variables = ["env", "OMP_PROC_BIND=spread", "OMP_PLACES=threads", "OMP_NUM_THREADS=2"]
    with python_job(tmp_path, "ctypes.CDLL('libgomp.so.1')", *variables) as (_, pids):
        [finding] = ask("ps", "--node", "pvc:1x1", *pids, status=1)["findings"]
    assert "OMP_PROC_BIND has an OpenMP library pin" in finding["message"] and finding["fix"].startswith("unset")


def test_a_profiler_does_not_stand_for_its_program(tmp_path):
    profiler = [sys.executable, "-S", "-c", "import subprocess, sys; sum(range(10**6)); subprocess.run(sys.argv[1:])"]
    launch = [*MPIEXEC["mpich"], "-n", 1, *profiler, "sleep", "100"]
    with subprocess.Popen(list(map(str, launch)), env=clean_environment(), stdin=subprocess.DEVNULL) as process:
        try:
            wait_for(
                lambda: [one["command"] for one in ask("ps", *NODE, process.pid, status=None)["processes"]] == ["sleep"]
            )
        finally:
            process.terminate()


def test_the_fix_is_a_line_that_mends_the_running_job(tmp_path):
    mask = ["sh", "-c", f'{MASK}=$MPI_LOCALRANKID exec taskset -c {FIRST} "$@"', "sh"]
    with job(tmp_path, *MPIEXEC["mpich"], "-n", 2, *mask, *APP) as (_, pids):
        [finding] = ask("ps", *NODE, *pids, status=1)["findings"]
        assert finding["kind"] == "shared_cores" and finding["fix"].startswith("taskset")
        execute("sh", "-c", finding["fix"])
        assert ask("ps", *NODE, *pids)["findings"] == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_it_says_what_it_may_not_read(tmp_path):
    with job(tmp_path, *CARELESS, *APP, ranks=1) as (_, pids), open(TILEBIND, "rb") as command:
        # The build folder may be closed to other users.
        as_nobody = {"user": "nobody", "pass_fds": [command.fileno()], "cwd": "/"}
        result = execute(f"/proc/self/fd/{command.fileno()}", "ps", "--json", *NODE, *pids, **as_nobody)
    seen = json.loads(result.stdout)
    assert (seen["processes"][0]["devices"], seen["processes"][0]["cpus"]) == (None, str(FIRST))
    assert f"cannot read the variables of process {pids[0]}" in result.stderr and {"GPUs", "memory"} <= set(
        seen["not_judged"]
    )


def test_processes_that_end_meanwhile_do_no_harm():
    churn = "while :; do for r in 0 1 2 3; do MPI_LOCALRANKID=$r MPI_LOCALNRANKS=4 sleep 0.00$r & done; wait; done"
    process = subprocess.Popen([shutil.which("sh"), "-c", churn], env=clean_environment())
    try:
        results = [tilebind("ps", "--json", *NODE, *[process.pid][: turn % 2], status=None) for turn in range(40)]
    finally:
        process.terminate()
        process.wait()
    assert {result.returncode for result in results} <= {0, 1}
    assert all(one["cpus"] for result in results for one in json.loads(result.stdout)["processes"])


def test_bad_and_absent_ids():
    assert "'12x'" in refusal("ps", "12x")
    assert "does not run" in tilebind("ps", 2**30, status=1).stderr


def test_ranks_that_have_bound_themselves(tmp_path):
    """/proc shows the variables that they started with, which would give them every GPU and too many threads."""
    script = f"""import ctypes, os, time
plan = ctypes.byref(ctypes.c_void_p())
assert ctypes.CDLL("{BUILD}/libtilebind.so.1").tilebind_bind(b"pvc:1x2", None, -1, -1, plan) == 0
print(os.getpid(), file=open("pids", "a"), flush=True)
time.sleep(100)"""
    line = [*MPIEXEC["mpich"], "-n", 2, "env", "TILEBIND_OPTIONS=--num-threads 1", sys.executable, "-Sc", script]
    with job(tmp_path, *line, program="python") as (_, pids):
        seen = ask("ps", *NODE, *pids)
    assert [one["devices"][0]["name"] for one in seen["processes"]] == ["gpu0.0", "gpu0.1"] and seen["findings"] == []
