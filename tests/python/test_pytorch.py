"""Unchanged PyTorch scripts under torchrun, DeepSpeed's launcher and mpiexec."""

import base64
import json
import os
import socket
from pathlib import Path

import pytest
from launches import TORCH, Launch, needs_torch, run
from support import MPIEXEC, OWN_CPUS, SHOW_RANK, execute, json_lines, needs_two_cpus, write_node

pytestmark = [needs_torch, needs_two_cpus, pytest.mark.slow]
SCRIPT = Path(__file__).parent / "ddp_script.py"
PYTHON = f"{TORCH}/bin/python"
TORCHRUN = [f"{TORCH}/bin/torchrun", "--standalone", "--local-addr=127.0.0.1"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def env(tmp_path):
    """Two GPUs that are wired to this machine's CPUs in reverse."""
    cpus = f"0-{os.cpu_count() - 1}"
    fields = {"cores": [{"threads": [cpus]}], "allowed_cpus": cpus, "memories": [{"id": 0, "cpus": cpus}]}
    node = write_node(
        tmp_path, [{"vendor": "nvidia", "cpus": str(cpu)} for cpu in (OWN_CPUS[1], OWN_CPUS[0])], **fields
    )
    return {"TILEBIND_NODE": node, "GLOO_SOCKET_IFNAME": "lo"}


def assert_trained(output, arguments):
    ranks = sorted((got for got in json_lines(output) if "gradient" in got), key=lambda got: got["local_rank"])
    assert ranks == [
        {
            "local_rank": rank,
            "gradient": 1.5,
            "threads": 1,
            "arguments": arguments(rank),
            "mask": "1,0",
            "cpus": [OWN_CPUS[rank]],
        }
        for rank in range(2)
    ]


def test_the_module_under_torchrun(site, env):
    launch = [*TORCHRUN, "--nproc-per-node=2", "-m", "tilebind.torch", "--mem=none", SCRIPT, "--epochs", "a b"]
    assert_trained(execute(*launch, env=site | env).stdout, lambda rank: ["--epochs", "a b"])
    assert "torchrun --nproc-per-node" in execute(PYTHON, "-m", "tilebind.torch", "--help", env=site).stdout
    assert (
        "with = between"
        in execute(PYTHON, "-m", "tilebind.torch", "--per", "card", SCRIPT, env=site, status=125).stderr
    )


def test_the_module_under_a_virtual_local_rank_and_in_a_dry_run(site, env):
    launch = [*TORCHRUN, "--nproc-per-node=2", "--virtual-local-rank", "-m", "tilebind.torch"]
    ranks = json_lines(execute(*launch, SHOW_RANK[-1], env=site | env).stdout)
    assert sorted((got["CUDA_VISIBLE_DEVICES"], got["LOCAL_RANK"], got["cpus"]) for got in ranks) == [
        ("0", "0", [OWN_CPUS[1]]),
        ("1", "0", [OWN_CPUS[0]]),
    ]
    shares = json_lines(execute(*launch, "--dry-run", "--json", env=site | env).stdout)
    assert sorted(share["devices"][0]["name"] for share in shares) == ["gpu0", "gpu1"]


def test_by_rank_under_mpiexec(env):
    env |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    launch = [*MPIEXEC["mpich"], "-n", 2, *run(env["TILEBIND_NODE"], "--see", "by-rank"), PYTHON, SCRIPT]
    assert_trained(execute(*launch, env=env).stdout, lambda rank: [])


def test_deepspeeds_launcher_inside_one_rank_of_another(site, env):
    world = base64.urlsafe_b64encode(json.dumps({"localhost": [0, 1]}).encode()).decode()
    launcher = [
        *MPIEXEC["mpich"],
        "-n",
        1,
        PYTHON,
        "-m",
        "deepspeed.launcher.launch",
        f"--world_info={world}",
        f"--master_port={free_port()}",
    ]
    env |= site | {"DS_ACCELERATOR": "cuda"}
    assert_trained(
        execute(*launcher, "--module", "tilebind.torch", SCRIPT, env=env).stdout, lambda rank: [f"--local_rank={rank}"]
    )
    launch = Launch("polaris", *launcher, "--no_python", "--no_local_rank", *run("polaris", "--strict"), env=env)
    assert (launch.devices, launch.column("CUDA_VISIBLE_DEVICES")) == (["gpu1", "gpu0"], ["1,0"] * 2)


def test_torchruns_workers_keep_their_one_thread_and_hear_of_by_rank():
    launch = Launch("polaris", *TORCHRUN, "--nproc-per-node=4", "--no-python", "--", *run("polaris"))
    assert launch.is_as_planned("--share-cores") and launch.column("OMP_NUM_THREADS") == ["1"] * 4
    assert launch.notes.count("--see by-rank") == 1


def test_tilebind_python_takes_pythons_own_arguments(site, env):
    python = Path(site["PYTHONPATH"], "bin", "tilebind-python")
    show = "import os, sys; print(sys.flags.optimize, sys.argv[1:], os.environ['CUDA_VISIBLE_DEVICES'])"
    worker = {"LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 2}
    assert execute(python, "-u", "-O", "-c", show, "--fill", env=site | env | worker).stdout == "1 ['--fill'] 1,0\n"


def test_workers_that_outnumber_the_gpus_start(site, env):
    result = execute(*TORCHRUN, "--nproc-per-node=3", "-m", "tilebind.torch", SHOW_RANK[-1], env=site | env)
    assert len(json_lines(result.stdout)) == 3 and result.stderr.count("--see by-rank, from") == 1


def test_a_shares_thread_count_is_not_multiplied_by_torchrun():
    launch = [*run("pvc:1x2", "--gpus-per-rank", "all"), *TORCHRUN, "--nproc-per-node=2", "--no-python", *SHOW_RANK]
    assert [got["OMP_NUM_THREADS"] for got in json_lines(execute(*launch).stdout)] == ["1", "1"]
