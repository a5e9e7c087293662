"""`tilebind.bind()` inside a process that has threads, libraries and a framework of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from communicators import CommunicatorTests
from launches import MANY_CPUS, TORCH, needs_torch, run
from support import OWN_CPUS, TILEBIND, clean_environment, execute, json_lines, needs_two_cpus, write_node

HERE = Path(__file__).parent
LOOPBACK_ALONE = ["unshare", "-Urn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
WAITER = """
import threading, time, tilebind
def tick():
    time.sleep(0.2)
    print("tick", flush=True)
threading.Thread(target=tick).start()
try:
    tilebind.bind(part="any")
except KeyboardInterrupt:
    print("interrupted")
"""


def test_waiting_for_a_part_stops_neither_other_threads_nor_ctrl_c(site, tmp_path):
    env = clean_environment(site | {"TILEBIND_NODE": "pvc:1x1", "TILEBIND_MEETING": tmp_path})
    piped = {"env": env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # The holder ends by itself, so that a waiter that hears nothing fails the test and does not hang it.
    hold = [TILEBIND, "run", "--part", "any", "--", "timeout", "60", "sh", "-c", "echo holding; cat"]
    with subprocess.Popen(hold, **piped) as holder:
        assert holder.stdout.readline() == "holding\n"
        python = [sys.executable, "-c", "import signal; signal.signal(2, signal.default_int_handler)" + WAITER]
        with subprocess.Popen(python, **piped) as waiter:
            assert waiter.stdout.readline() == "tick\n"
            waiter.send_signal(signal.SIGINT)
            assert waiter.stdout.read() == "interrupted\n" and holder.poll() is None


CHANGES = """
import json, os, tilebind, warnings
before = dict(os.environ)
with warnings.catch_warnings(record=True) as notes:
    share = {}
changed = {{name: value for name, value in os.environ.items() if before.get(name) != value}}
cpus = sorted(os.sched_getaffinity(0))
print(json.dumps(dict(changed, devices=share.devices, cpus=cpus, notes=" ".join(str(one.message) for one in notes))))
"""


def changes(site, call, node="polaris", cpus=64, before=(), **env):
    """The variables that a call changes on a pretended node, with its devices, CPUs and notes."""
    command = [MANY_CPUS, cpus, *before, sys.executable, "-c", CHANGES.format(call)]
    return json.loads(execute(*command, env=site | {"TILEBIND_NODE": node} | env).stdout)


def test_without_a_rank_no_rank_variable_is_written_and_no_gpu_is_hidden(site):
    got = changes(site, "tilebind.bind(see='by-rank')")
    assert not {"LOCAL_RANK", "RANK", "WORLD_SIZE"} & set(got) and "CUDA_VISIBLE_DEVICES" not in got
    assert (len(got["devices"]), got["notes"]) == (4, "")


def test_a_worker_of_lightnings_that_names_no_device_is_told_to(site):
    env = site | {"TILEBIND_NODE": "pvc:1x2", "LOCAL_RANK": 1, "NODE_RANK": 0, "WORLD_SIZE": 2}
    assert "bind(device=" in execute(sys.executable, "-c", "import tilebind; tilebind.bind()", env=env).stderr


def test_a_typed_rank_leaves_the_users_world_alone(site):
    call = "tilebind.bind(rank=3, ranks=4, see='by-rank')"
    assert {"LOCAL_RANK": "3", "RANK": "3", "WORLD_SIZE": "4"}.items() <= changes(site, call).items()
    got = changes(site, call, WORLD_SIZE=16)
    assert got["LOCAL_RANK"] == "3" and not {"RANK", "WORLD_SIZE"} & set(got)


@pytest.mark.parametrize("device", [1, "cuda:1", "gpu2"])
def test_near_a_device_only_cores_change(site, device):
    got = changes(site, f"tilebind.bind(device={device!r})", CUDA_VISIBLE_DEVICES="3,2", LOCAL_RANK=1)
    assert got == {"devices": ["gpu2"], "cpus": list(range(8, 16)), "notes": ""}


def test_neighbours_on_one_socket_leave_each_other_room(site):
    got = changes(site, "tilebind.bind(device='xpu:7')", "aurora", 208, OMP_NUM_THREADS=208)
    assert (got["devices"], got["cpus"], got["OMP_NUM_THREADS"]) == (["gpu3.1"], list(range(53, 104)), "8")
    assert changes(site, "tilebind.bind(device=7, num_threads='share')", "aurora", 208)["OMP_NUM_THREADS"] == "51"
    assert changes(site, "tilebind.bind(device='cuda:4')", "frontier", 128)["devices"] == ["gpu4"]


def test_near_a_device_a_process_keeps_to_its_grant(site):
    call = "tilebind.bind(device=0)"
    assert changes(site, call, before=["taskset", "-c", "20-27"])["cpus"] == [24, 25, 26, 27]
    far = changes(site, call, before=["taskset", "-c", "0-3"])
    assert far["cpus"] == [0, 1, 2, 3] and "near" in far["notes"]
    whole = changes(site, call, before=run("polaris", "--fill"))
    assert whole["cpus"] == list(range(24, 32)) and "TILEBIND_BOUND" not in whole


class TestMpi4py(CommunicatorTests):
    @pytest.fixture
    def program(self, site):
        env = site | {"MPI4PY_MPIABI": "openmpi", "MPI4PY_LIBMPI": "libmpi.so.40"}
        return "openmpi", [sys.executable, HERE / "mpi_bind.py"], env


POOLS = """
import numpy, scipy.linalg, threadpoolctl, torch, tilebind, os
counts = lambda: {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}
torch.ones(500, 500).sum()
before = counts()
share = tilebind.bind(node="pvc:1x2", rank=1, ranks=2, smt=True)
torch.ones(500, 500).sum()
inside = all(sorted(os.sched_getaffinity(int(thread))) == share.cpus for thread in os.listdir("/proc/self/task"))
print(before, counts(), inside, sorted({pool["internal_api"] for pool in threadpoolctl.threadpool_info()}))
"""


@needs_torch
@needs_two_cpus
def test_pytorch_and_openblas_that_are_running_get_the_count(site):
    command = ["taskset", "-c", f"{OWN_CPUS[0]},{OWN_CPUS[1]}", f"{TORCH}/bin/python", "-c", POOLS]
    before, after = execute(*command, env=site).stdout.split("} ", 1)
    assert "2" in before and after == "{1} True ['openblas', 'openmp']\n"


@needs_torch
def test_near_a_device_torchruns_one_thread_stays(site):
    torchrun = [f"{TORCH}/bin/torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "--no-python"]
    script = "import os, tilebind; threads = tilebind.bind(device=0).threads; "
    script += "os.write(1, b'%d,%s;' % (threads, os.environb[b'OMP_NUM_THREADS']))"
    command = [*LOOPBACK_ALONE, MANY_CPUS, 64, *torchrun, sys.executable, "-c", script]
    output = execute(*command, env=site | {"TILEBIND_NODE": "polaris"}).stdout
    assert output == "1,1;" * 2


def workers(site, folder, how):
    """On two GPUs that are wired to this machine's CPUs in reverse."""
    cpus = f"0-{os.cpu_count() - 1}"
    fields = {"cores": [{"threads": [cpus]}], "allowed_cpus": cpus, "memories": [{"id": 0, "cpus": cpus}]}
    node = write_node(folder, [{"vendor": "nvidia", "cpus": str(cpu)} for cpu in (OWN_CPUS[1], OWN_CPUS[0])], **fields)
    command = [*LOOPBACK_ALONE, f"{TORCH}/bin/python", HERE / "framework_workers.py", how]
    output = execute(*command, env=site | {"TILEBIND_NODE": node, "GLOO_SOCKET_IFNAME": "lo"}, cwd=folder).stdout
    return sorted(json_lines(output), key=lambda got: got["rank"])


@needs_torch
@needs_two_cpus
@pytest.mark.parametrize(("how", "more"), [("lightning", {"weight": -1.5}), ("spawn", {"notes": []})])
def test_a_frameworks_workers_end_up_next_to_their_devices(site, tmp_path, how, more):
    assert workers(site, tmp_path, how) == [
        {"rank": rank, "cpus": [OWN_CPUS[1 - rank]], "threads": 1, "mask": None, **more} for rank in range(2)
    ]
