"""For a machine with an NVIDIA GPU, nvcc and PyTorch, so not part of `./dev test`. See docs/verification.md."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import MPIEXEC, ROOT, TILEBIND, ask, execute, json_lines
from wheels import install_wheel

DRIVER = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
KERNEL = r"""
#include <cstdio>
__global__ void answer(int* out) { *out = 42; }
int main() {
    int count = 0, result = 0, *on_device = nullptr;
    char pci[32] = "";
    cudaGetDeviceCount(&count);
    cudaDeviceGetPCIBusId(pci, sizeof pci, 0);
    cudaMalloc(&on_device, sizeof(int));
    answer<<<1, 1>>>(on_device);
    cudaMemcpy(&result, on_device, sizeof(int), cudaMemcpyDeviceToHost);
    std::printf("{\"count\": %d, \"pci\": \"%s\", \"result\": %d}\n", count, pci, result);
}
"""


@pytest.fixture(scope="module")
def card():
    """The first card, as NVIDIA's own tool has it."""
    query = ["nvidia-smi", "--query-gpu=name,uuid,pci.bus_id,memory.total", "--format=csv,noheader,nounits"]
    name, uuid, pci, mebibytes = execute(*query, env=DRIVER).stdout.splitlines()[0].split(", ")
    return {"model": name, "uuid": uuid, "pci": pci[4:].lower(), "memory": int(mebibytes) * 2**20}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return DRIVER | install_wheel(tmp_path_factory.mktemp("site"))


def test_discovery_and_info(card):
    device = ask("ls")["devices"][0]
    assert all(device[key] == card[key] for key in ("model", "uuid", "pci"))
    assert ask("info", card["uuid"], env=DRIVER).items() >= card.items()
    assert ask("snapshot", "--live", env=DRIVER)["cards"][0]["memory_bytes"] == card["memory"]


def test_verify():
    for mask in ({}, {"CUDA_VISIBLE_DEVICES": "0"}, {"CUDA_VISIBLE_DEVICES": ""}):
        assert ask("verify", env=DRIVER | mask)["match"]
    assert not ask("verify", "--node", "polaris", env=DRIVER, status=1)["match"]


def test_a_cuda_program_under_run(card, tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNEL)
    execute("nvcc", "kernel.cu", cwd=tmp_path)
    launch = [*MPIEXEC["openmpi"], "-n", 2, TILEBIND, "run", "--gpus", "gpu0", "--"]
    ranks = json_lines(execute(*launch, tmp_path / "a.out", env=DRIVER).stdout.lower())
    assert ranks == [{"count": 1, "pci": card["pci"], "result": 42}] * 2
    assert ask("audit", input=execute(*launch, TILEBIND, "report").stdout)["findings"] == []


TRAINING = """
import json, os, torch
total = torch.arange(10, device="cuda").sum().item()
os.write(1, json.dumps({"device": os.environ["TILEBIND_DEVICE"], "total": total}).encode() + b"\\n")
"""
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]


def test_a_cuda_program_under_torchrun_and_with_a_mask_for_each_rank(card, tmp_path):
    (tmp_path / "kernel.cu").write_text(KERNEL)
    execute("nvcc", "kernel.cu", cwd=tmp_path)
    bound = [TILEBIND, "run", "--strict", "--", tmp_path / "a.out"]
    masked = [
        *MPIEXEC["openmpi"],
        "-n",
        1,
        "env",
        "CUDA_VISIBLE_DEVICES=0",
        *bound,
        ":",
        "-n",
        1,
        "env",
        f"CUDA_VISIBLE_DEVICES={card['uuid']}",
        *bound,
    ]
    for launch in ([*TORCHRUN, "--nproc-per-node=2", "--no-python", "--", *bound], masked):
        assert (
            json_lines(execute(*launch, env=DRIVER).stdout.lower())
            == [{"count": 1, "pci": card["pci"], "result": 42}] * 2
        )
    [hidden] = json_lines(execute(TILEBIND, "run", "--cpu-only", 0, "--", tmp_path / "a.out", env=DRIVER).stdout)
    assert hidden["count"] == 0


def test_an_unchanged_distributed_script(card, site):
    launch = [*TORCHRUN, "--nproc-per-node=1", "-m", "tilebind.torch", ROOT / "tests" / "python" / "ddp_script.py"]
    [got] = json_lines(execute(*launch, env=site | {"NCCL_SOCKET_IFNAME": "lo"}).stdout)
    assert (got["gradient"], got["mask"]) == (1, None)


def test_a_cuda_program_under_tilebind_python(site, tmp_path):
    (tmp_path / "train.py").write_text(TRAINING)
    programs = Path(site["PYTHONPATH"].split(":")[0], "bin")
    env = site | {"PYTHON_EXEC": programs / "tilebind-python"}
    ranks = json_lines(execute(*TORCHRUN, "--nproc-per-node=2", tmp_path / "train.py", env=env).stdout)
    assert ranks == [{"device": "gpu0", "total": 45}] * 2


def test_pytorch_after_bind(card, site):
    script = """
import json, tilebind
share = tilebind.bind(gpus="gpu0")
import torch
total = torch.arange(10, device=f"cuda:{share.device_indices[0]}").sum().item()
print(json.dumps([total, torch.cuda.device_count(), f"GPU-{torch.cuda.get_device_properties(0).uuid}"]))
"""
    assert json.loads(execute(sys.executable, "-c", script, env=site).stdout) == [45, 1, card["uuid"]]


def test_bind_is_refused_once_cuda_has_started(site):
    execute(
        sys.executable, "-c", 'import torch, tilebind; torch.cuda.device_count(); tilebind.bind(gpus="gpu0")', env=site
    )
    late = execute(
        sys.executable,
        "-c",
        'import torch, tilebind; torch.cuda.is_available(); tilebind.bind(gpus="gpu0")',
        env=site,
        status=1,
    )
    assert "CUDA has started" in late.stderr
