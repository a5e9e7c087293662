"""The `tilebind` package, each time in a process of its own."""

import os
import sys
from pathlib import Path

import pytest
from support import (
    MASK,
    MPIEXEC,
    OWN_CPUS,
    RIG,
    TILEBIND,
    column,
    execute,
    json_lines,
    needs_sycl,
    needs_two_cpus,
    numbers,
    plan,
    sycl_environment,
)

TORCH = os.environ.get("TILEBIND_TEST_TORCH")
HERE = Path(__file__).parent
PLAIN_PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--noconftest", "-c", "/dev/null"]


def test_the_api(site):
    execute(*PLAIN_PYTEST, HERE / "api_checks.py", env=site)


def test_the_stubs_match(site, tmp_path):
    check = "import ast, pathlib, tilebind._core as core\n" + "\n".join(
        [
            "for node in ast.parse(pathlib.Path(core.__file__).with_name('_core.pyi').read_text()).body:",
            "    if isinstance(node, ast.ClassDef):",
            "        real = {name for name in vars(getattr(core, node.name)) if not name.startswith('__')}",
            "        declared = {member.name for member in node.body if isinstance(member, ast.FunctionDef)}",
            "        assert real == declared - {'__init__'}, node.name",
            "    elif isinstance(node, ast.FunctionDef):",
            "        getattr(core, node.name)",
        ]
    )
    execute(sys.executable, "-c", check, env=site, cwd=tmp_path)


def assert_own_shares(output):
    ranks = sorted(json_lines(output), key=lambda got: got["rank"])
    shares = plan("pvc:1x2", "-n", 2)
    assert [got["cpus"] for got in ranks] == [numbers(cpus) for cpus in column(shares, "cpus")]
    assert [(got["device"], got["mask"], got["sum"]) for got in ranks] == [("gpu0.0", "0", 1), ("gpu0.1", "1", 1)]


WORKER = """
import json, os, tilebind
share = tilebind.bind(node="pvc:1x2")
{}
got = dict(rank=rank, sum=total, device=share.devices[0], mask=os.environ["ZE_AFFINITY_MASK"])
got["cpus"] = sorted(os.sched_getaffinity(0))
os.write(1, json.dumps(got).encode() + b"\\n")
"""


@needs_two_cpus
def test_mpi4py(site):
    work = "from mpi4py.MPI import COMM_WORLD as world; rank = world.rank; total = world.allreduce(rank)"
    env = site | {"MPI4PY_MPIABI": "openmpi", "MPI4PY_LIBMPI": "libmpi.so.40"}
    assert_own_shares(execute(*MPIEXEC["openmpi"], "-n", 2, sys.executable, "-c", WORKER.format(work), env=env).stdout)


@needs_two_cpus
@pytest.mark.skipif(not TORCH, reason="needs PyTorch, which ./dev test sets up")
def test_torchrun(site, tmp_path):
    work = "import torch, torch.distributed as job; job.init_process_group('gloo'); rank = job.get_rank()\n"
    work += "tensor = torch.tensor(rank); job.all_reduce(tensor); total = tensor.item(); job.destroy_process_group()"
    # Gloo's threads can abort a Python that is shutting down.
    (tmp_path / "worker.py").write_text(WORKER.format(work) + "os._exit(0)")
    launch = [
        f"{TORCH}/bin/torchrun",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        tmp_path / "worker.py",
    ]
    assert_own_shares(
        execute(*launch, env=site | {"GLOO_SOCKET_IFNAME": "lo", "TILEBIND_OPTIONS": "--no-share-cores"}).stdout
    )


@needs_sycl
def test_binding_reaches_the_driver_and_is_refused_once_it_has_started(site):
    env = sycl_environment(**site, TILEBIND_NODE="pvc:2x2")
    bind, look = (
        "tilebind.bind(rank=3, ranks=4, order='device');",
        "print([d.name for d in tilebind.live_view().devices]);",
    )
    info = "print(tilebind.info('gpu:0')['intel']['gpu_eu_count'])"
    assert (
        execute(RIG, sys.executable, "-c", f"import tilebind;{bind}{look}{info}", env=env).stdout
        == "['gpu1.1', 'cpu0']\n512\n"
    )
    late = execute(RIG, sys.executable, "-c", f"import tilebind;{look}{bind}", env=env, status=1)
    assert "Failed: Intel's GPU driver has started" in late.stderr


@needs_sycl
def test_a_live_view_gives_level_zeros_handle(site):
    script = """
import ctypes, tilebind
view = tilebind.live_view()
tile = tilebind.DeviceChoice(view).devices[3]
properties = (ctypes.c_uint32 * 92)(3)  # ze_device_properties_t, whose UUID starts at byte 96.
ctypes.CDLL("libze_loader.so.1").zeDeviceGetProperties(ctypes.c_void_p(view.level_zero(tile)), properties)
print(tile.name, view.number(tile), bytes(properties)[96:112].hex() == view.uuid(tile))
"""
    env = sycl_environment(**site, TILEBIND_NODE="pvc:2x2", ZE_FLAT_DEVICE_HIERARCHY="COMPOSITE")
    assert execute(RIG, sys.executable, "-c", script, env=env).stdout == "gpu1.1 (1, 1) True\n"


def test_a_plan_from_grants(site):
    grants = [{"devices": "gpu0,gpu1"}, {"devices": ["gpu2"], "cpus": [8, 9]}]
    script = f"import tilebind; shares = tilebind.plan(node='polaris', grants={grants}).ranks;"
    script += "print([(share.devices, len(share.cpus)) for share in shares])"
    assert execute(sys.executable, "-c", script, env=site).stdout == "[(['gpu0', 'gpu1'], 16), (['gpu2'], 2)]\n"


@needs_two_cpus
def test_bind_keeps_to_the_job_with_a_snapshot_of_this_machine(site, tmp_path):
    execute(TILEBIND, "snapshot", "-o", tmp_path / "node.json")
    script = "import os, tilebind; tilebind.bind(node='node.json'); print(*os.sched_getaffinity(0))"
    assert (
        execute("taskset", "-c", OWN_CPUS[1], sys.executable, "-c", script, env=site, cwd=tmp_path).stdout
        == f"{OWN_CPUS[1]}\n"
    )


def test_bind_meets_ranks_that_run_binds_and_drops_variables(site):
    script = (
        "import os, tilebind; print(*tilebind.bind(wait=30, strict=True).devices, 'GOMP_CPU_AFFINITY' in os.environ)"
    )
    python = ["-n", 1, "env", f"{MASK}=2,3", sys.executable, "-W", "ignore", "-c", script]
    wrapped = ["-n", 1, "env", f"{MASK}=2,3", TILEBIND, "run", "--wait", 30, "printenv", "TILEBIND_DEVICE"]
    env = site | {"TILEBIND_NODE": "pvc:2x2", "GOMP_CPU_AFFINITY": "0-999"}
    assert sorted(execute(*MPIEXEC["mpich"], *python, ":", *wrapped, env=env).stdout.splitlines()) == [
        "gpu1.0 False",
        "gpu1.1",
    ]


@pytest.mark.parametrize("options", [["--per", "card"], ["--per", "card", "--see", "job"]], ids=str)
def test_bind_under_run_returns_the_standing_share(site, options):
    script = "import os, tilebind; before = dict(os.environ); print(tilebind.bind().devices, before == os.environ)"
    env = site | {"TILEBIND_NODE": "pvc:2x2", "MPI_LOCALRANKID": 1, "MPI_LOCALNRANKS": 2}
    command = [Path(site["PYTHONPATH"], "bin", "tilebind"), "run", *options, "--", sys.executable, "-c", script]
    assert execute(*command, env=env).stdout == "['gpu1'] True\n"


@needs_sycl
def test_the_examples_in_the_docs(site):
    env = sycl_environment(**site, TILEBIND_NODE="pvc:2x2", ZE_FLAT_DEVICE_HIERARCHY="COMBINED")
    assert (
        "passed and 0 failed"
        in execute(
            RIG, sys.executable, "-m", "doctest", "-v", HERE.parent.parent / "docs" / "python.md", env=env
        ).stdout
    )
