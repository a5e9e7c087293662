"""What a program's own arguments change."""

import shlex

import pytest
from support import ask, tilebind


def share(line, *options, rank=1, ranks=4, env=None):
    words = ["--node", "polaris", "--rank", rank, "--ranks", ranks, "--dry-run", *options, "--", *shlex.split(line)]
    return ask("run", *words, env=env)


def notes(line, *options, ranks=4):
    words = ["--node", "polaris", "--rank", 0, "--ranks", ranks, "--dry-run", *options, "--", *shlex.split(line)]
    return tilebind("run", *words).stderr


@pytest.mark.parametrize(
    ("line", "gpus"),
    [
        ("lmp -k on g 2 -sf kk -in in.lj", "0101"),
        ("/opt/bin/lmp_mpi -kokkos on t 2 gpus 4 -in in.lj", "0123"),
        ("lmp -sf gpu -pk gpu 2 -in in.lj", "0011"),
        ("gmx_mpi mdrun -gpu_id 0123", "0123"),
        ("gmx_mpi -quiet mdrun -gpu_id 2,3", "2233"),
        ("gmx_mpi mdrun -gputasks 0013", "0013"),
        ("nsys profile -o out lmp -k on g 4", "0123"),
        ("sh -c 'cd run; exec lmp -k on g 4'", "0123"),
        ("./app --kokkos-num-devices=2", "0101"),
    ],
)
def test_a_program_that_names_several_gpus_keeps_them(line, gpus):
    shares = [share(line, rank=rank) for rank in range(4)]
    assert [one["env"]["TILEBIND_DEVICE"] for one in shares] == [f"gpu{gpu}" for gpu in gpus]
    assert not any("CUDA_VISIBLE_DEVICES" in one["env"] for one in shares) and notes(line) == ""


@pytest.mark.parametrize(
    "line",
    [
        "lmp -k on g 1",
        "lmp -k on -var g 4",
        "lmp -pk gpu 0",
        "gmx_mpi mdrun -gpu_id 0",
        "gmx grompp -nt 2",
        "./app -k on g 4",
        "python x.py --backend vllm -tp 4",
    ],
)
def test_other_lines_are_bound_as_ever(line):
    env = {"OMP_NUM_THREADS": 2}
    assert share(line, env=env) == share("./app", env=env)


def test_a_lone_rank_that_uses_several_gpus_keeps_its_cpus():
    for line in ("gmx mdrun -gpu_id 0123", "vllm serve model -tp 2 -pp 2", "python -m sglang.launch_server --tp=4"):
        own = share(line, rank=0, ranks=1)
        assert own["keep_cpus"] and all(name.startswith("TILEBIND_") for name in own["env"])


def test_amrex_follows_the_machine():
    line = "./warpx.3d inputs"
    assert share(line, "--keep-gpus")["env"]["TILEBIND_DEVICE"] == "gpu1"
    assert share(line, "--keep-gpus", env={"NERSC_HOST": "perlmutter"})["env"]["TILEBIND_DEVICE"] == "gpu2"
