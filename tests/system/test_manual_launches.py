"""The manual's launch lines, as typed, under the real launchers on pretended nodes.

The applications here only print what they got. test_real_programs.py runs those that can be had.
"""

import re
import shlex
import shutil
import subprocess

import pytest
from flux_rig import flux_instance
from launches import MANY_CPUS, TORCH, needs_torch
from manual import launch_lines
from slurm_rig import PRETEND_SLURM, release_variables
from small_node import many_cpus
from support import BUILD, ON_LOOPBACK, ROOT, SHOW_RANK, ask, execute, json_lines, numbers, write_node

# These launchers and pyxis cannot be installed. test_launchers.py has their variables, and test_pals.py a stand-in.
OUT_OF_REACH = ("jsrun ", "horovodrun ", "mpiexec -n 24 --ppn ", "srun --container-image")
PROGRAMS = ["app", "task", "gmx", "gmx_mpi", "lmp", "warpx.3d", "vllm", "nsys", "gdb", "apptainer"]
PROGRAMS += ["sglang", "trtllm-serve", "dask"]
STARTS = {
    "plain": ("mpiexec", "tilebind"),
    "torch": ("torchrun", "deepspeed"),
    "slurm": ("srun",),
    "flux": ("flux",),
}


def lines(kind):
    found = [line for line in launch_lines() if line.startswith(STARTS[kind]) and not line.startswith(OUT_OF_REACH)]
    # Brackets mark what may be left out.
    return pytest.mark.parametrize("line", [re.sub(r"[][]", "", line) for line in found])


@pytest.fixture
def folder(tmp_path):
    for name in ("train.py", "solve.py", "fit.py"):
        shutil.copy(SHOW_RANK[-1], tmp_path / name)
    scripts = dict.fromkeys(PROGRAMS, shlex.join(map(str, SHOW_RANK)))
    for name, command in (scripts | {"mpiexec": 'mpiexec.mpich "$@"', "python": f'{SHOW_RANK[0]} "$@"'}).items():
        (tmp_path / name).write_text(f"#!/bin/sh\nexec {command}\n")
        (tmp_path / name).chmod(0o755)
    return tmp_path


def typed(line, folder, node, *more_programs):
    path = ":".join(map(str, [folder, BUILD, *more_programs]))
    return ["env", f"TILEBIND_NODE={node}", "bash", "-c", f"cd {folder}; PATH={path}:$PATH; {line}"]


def assert_bound(line, result, node, nodes=1):
    """Each rank has a GPU, and CPUs beside it that no other rank has."""
    ranks = json_lines(result.stdout)
    count = re.search(r"(?: -n|--nproc-per-node|--ntasks-per-node)[ =]?(\d+)", line)
    assert len(ranks) == (int(count[1]) if count else 4 if line.startswith("deepspeed") else 1), result
    assert "tilebind:" not in result.stderr
    homes = {f"gpu{index}": card["cpus"] for index, card in enumerate(ask("snapshot", "--node", node)["cards"])}
    for rank in ranks:
        near = ",".join(homes[name] for name in rank["TILEBIND_DEVICE"].split(","))
        assert set(rank["cpus"]) <= set(numbers(near))
    cpus = [cpu for rank in ranks for cpu in rank["cpus"]]
    assert len(cpus) == nodes * len(set(cpus))


def test_no_line_is_passed_over():
    starts = tuple(start for kind in STARTS.values() for start in kind)
    assert [line for line in launch_lines() if not line.startswith(starts + OUT_OF_REACH)] == []


@lines("plain")
def test_under_mpich_or_alone(line, folder):
    env = {"TILEBIND_MEETING": folder / "m", "MPS_RECORD": folder / "record"}
    result = execute(MANY_CPUS, 64, *typed(line, folder, "polaris", ROOT / "tests/rig/mps"), env=env)
    if line.startswith("tilebind tune"):
        # The ranks' output is in the logs.
        first_log = min(folder.glob("tilebind-tune-*/*"))
        assert_bound(line, subprocess.CompletedProcess(line, 0, first_log.read_text(), ""), "polaris")
    else:
        assert_bound(line, result, "polaris")


@needs_torch
@lines("torch")
def test_under_the_launchers_of_pytorch(line, folder, site):
    # DeepSpeed would count this machine's GPUs.
    env = site | {"DS_ACCELERATOR": "cpu", "LOCAL_SIZE": 4, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    result = execute(*ON_LOOPBACK, MANY_CPUS, 64, *typed(line, folder, "polaris", f"{TORCH}/bin"), env=env)
    assert_bound(line, result, "polaris")


@pytest.mark.slow
@pytest.mark.xdist_group("slurm")
@lines("slurm")
def test_under_slurm(line, folder):
    homes = [f"{first}-{first + 7}" for first in range(0, 64, 8)]
    node = write_node(
        folder,
        [{"vendor": "nvidia", "cpus": cpus} for cpus in homes],
        cores=[{"socket": index, "cache": index, "threads": [cpus]} for index, cpus in enumerate(homes)],
        allowed_cpus="0-63",
        memories=[{"id": index, "cpus": cpus} for index, cpus in enumerate(homes)],
        allowed_memory="0-7",
    )
    env = release_variables("24.11") | {
        "SHAPE": "CPUs=64 Sockets=8 CoresPerSocket=8 ThreadsPerCore=1",
        "GPUS": 8,
        "GRES": "\n".join(f"Name=gpu File=@/g{gpu} Cores={cpus}" for gpu, cpus in enumerate(homes)),
        "HWLOC_SYNTHETIC": "pack:8 numa:1 core:8 pu:1",
        "HWLOC_THISSYSTEM": 1,
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    }
    assert_bound(line, execute(*many_cpus(64), *PRETEND_SLURM, *typed(line, folder, node), env=env), node)


@pytest.mark.slow
@pytest.mark.xdist_group("flux")
@lines("flux")
def test_under_flux(line, folder):
    with flux_instance() as flux:
        assert_bound(line, flux.run(*typed(line, folder, flux.node)), flux.node, nodes=2)
