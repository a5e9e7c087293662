"""The built-in models give what their sites publish."""

import json

import pytest
from support import ROOT, ask, column, numbers, plan

MODELS = sorted((ROOT / "data" / "models").glob("*.json"))


def by_device(model, *options):
    return plan(model, "--order", "device", *options)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_says_that_it_is_one_and_plans_cleanly(path):
    assert json.loads(path.read_text())["about"] and ask("snapshot", "--node", path.stem)["is_model"]
    assert ask("plan", "--node", path.stem)["ranks"] == plan(path)


def test_perlmutter_counts_its_gpus_backwards():
    assert column(by_device("perlmutter"), "cpus") == ["48-63", "32-47", "16-31", "0-15"]
    assert len(set(column(by_device("perlmutter"), "nic"))) == 4


def test_lumi():
    shares = by_device("lumi")
    assert [numbers(share["cpus"])[0] for share in shares] == [49, 57, 17, 25, 1, 9, 33, 41]
    assert column(shares, "memory") == list("33110022") and column(shares, "nic") == [f"hsn{nic}" for nic in "00112233"]


def test_alps_keeps_to_each_module():
    shares = by_device("alps")
    assert column(shares, "cpus") == ["0-71", "72-143", "144-215", "216-287"] and column(shares, "memory") == list(
        "0123"
    )
    assert column(shares, "nics") == [[f"hsn{module}"] for module in range(4)]


def test_dgx_h100_leaves_the_storage_nics_alone():
    assert column(by_device("dgx-h100"), "nics") == [[f"mlx5_{nic}"] for nic in (0, 3, 4, 5, 6, 9, 10, 11)]
    assert len(plan("dgx-h100", "-n", 1, "--gpus-per-rank", "all")[0]["nics"]) == 8


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_is_a_sound_node(path):
    assert ask("check", "--node", path.stem) == {"findings": [], "notes": []}


@pytest.mark.parametrize(
    ("model", "first_cpus", "cores", "memories", "nics"),
    [
        ("dgx-a100", [48, 56, 16, 24, 112, 120, 80, 88], 8, "33117755", "mlx5_0 1 2 3 6 7 8 9"),
        ("gb200", [0, 36, 72, 108], 36, "0011", "mlx5_0 1 4 5"),
        ("mi300x", [0, 14, 28, 42, 56, 70, 84, 98], 14, "00001111", "mlx5_0 2 3 4 5 7 8 9"),
        ("el-capitan", [1, 25, 49, 73], 21, "0123", "hsi0 1 2 3"),
        ("leonardo", [0, 8, 16, 24], 8, "0011", "mlx5_0 1 2 3"),
        ("jupiter", [0, 72, 144, 216], 72, "0123", "mlx5_0 1 2 3"),
    ],
)
def test_each_gpu_has_its_cores_memory_and_nic(model, first_cpus, cores, memories, nics):
    shares, (first, *others) = by_device(model, "--cores-per-rank", cores), nics.split()
    assert [(own[0], len(own)) for own in map(numbers, column(shares, "cpus"))] == [(at, cores) for at in first_cpus]
    assert column(shares, "memory") == list(memories)
    assert column(shares, "nics") == [[first], *([first[:-1] + number] for number in others)]
