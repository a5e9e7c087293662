"""Captures of real machines, which are not part of this repository."""

from collections import Counter

import pytest
from support import (
    HIERARCHY,
    TOPOLOGIES,
    ask,
    column,
    execute,
    needs_topologies,
    numbers,
    plan,
    sampled,
    tilebind,
    visible,
)

pytestmark = needs_topologies

# File: devices, cards, cores, NUMA nodes.
SHAPES = {
    "intel-4gpu.xml": (8, 4, 8, 2),
    "intel-flat-4gpu.xml": (8, 4, 8, 2),
    "eas-tioga.xml": (8, 8, 64, 4),
    "tuo.CPX.xml": (24, 4, 96, 4),
    "epyc-corona-p2.xml": (8, 8, 48, 2),
    "epyc-corona.xml": (4, 4, 48, 8),
    "coral-lassen.xml": (4, 4, 40, 2),
    "coral-ea-hwloc1.xml": (4, 4, 20, 2),
    "cts1-pascal.xml": (2, 2, 36, 2),
    "summit.h17n08.lstopo-2.2.0.xml": (6, 6, 42, 2),
    "turin-4gpu-nvml.xml": (4, 4, 128, 8),
    "ipa20.xml": (4, 4, 112, 8),
    "chimera.xml": (2, 2, 32, 2),  # hwloc drops its two NUMA nodes that have no memory.
    "nvidiaDGX2.xml": (16, 16, 4, 2),
}


@pytest.fixture
def capture(request, tmp_path):
    path = TOPOLOGIES / request.param
    result = tilebind("ls", "--node", path, status=None)
    if result.returncode == 0:
        return path
    assert request.param == "nvidiaDGX2.xml" and "version '3.0'" in result.stderr and "lstopo" in result.stderr
    # What matters in this file is spelled alike in both versions.
    older = tmp_path / request.param
    older.write_text(path.read_text().replace('<topology version="3.0">', '<topology version="2.0">'))
    return older


@pytest.mark.parametrize("capture", SHAPES, indirect=True)
def test_devices_and_promises(capture):
    node, devices = ask("snapshot", "--node", capture), ask("ls", "--node", capture)["devices"]
    # hwloc's own tool says which CPUs make each core.
    listing = execute("lstopo-no-graphics", "-i", capture, "--only", "core", "--taskset", "-c").stdout
    masks = [int(line.rpartition("=")[2], 16) for line in listing.splitlines()]
    cores = [{cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1} for mask in masks]
    assert (len(devices), len(node["cards"]), len(cores), len(node["memories"])) == SHAPES[capture.name]
    core_of = {cpu: index for index, core in enumerate(cores) for cpu in core}
    allowed = set(numbers(node["allowed_cpus"]))
    local = {device["name"]: frozenset(numbers(device["local_cpus"])) & allowed for device in devices}
    for ranks in sampled(range(3 * len(devices), 1, -1)):
        shares = plan(capture, "-n", ranks)
        names, cpus = column(shares, "devices"), [set(numbers(share["cpus"])) for share in shares]
        loads = [names.count(name) for name in local]
        assert sum(loads) == ranks and max(loads) - min(loads) <= 1
        near = [own & local[name] for name, own in zip(names, cpus)]
        fit = min(len({core_of[cpu] for cpu in own}) // count for own, count in Counter(map(local.get, names)).items())
        assert min(map(len, near)) >= max(fit, 1)
        # Only a job that uses every GPU, or that has some of the CPUs, goes beyond its local cores.
        if ranks < len(devices) and 8 * len({core_of[cpu] for cpu in allowed}) >= 7 * len(cores):
            assert near == cpus and {len(own) for own in cpus} == {max(fit, 1)}
        taken = [core for own in cpus for core in {core_of[cpu] for cpu in own}]
        assert fit == 0 or len(taken) == len(set(taken))
        assert [min(own) for own in near] == sorted(min(own) for own in near)
    assert len(tilebind("report", "--node", capture).stdout) < 2048
    for share in sampled(plan(capture, "-n", max(2, len(devices)))):
        assert visible(capture, share["env"]) == column([share], "devices")


def test_frontiers_table_comes_out_of_a_real_capture():
    shares = plan(TOPOLOGIES / "eas-tioga.xml", "-n", 8, "--reserve", "0,8,16,24,32,40,48,56")
    for key in ("devices", "cpus", "memory"):
        assert column(shares, key) == column(plan("frontier"), key)
    assert column(shares, "nic") == [f"hsi{nic}" for nic in "22113300"]


def test_xgmi_pairs_stay_together():
    shares = plan(TOPOLOGIES / "eas-tioga.xml", "--gpus-per-rank", 2)
    assert column(shares, "devices") == ["gpu4,gpu5", "gpu2,gpu3", "gpu6,gpu7", "gpu0,gpu1"]


def test_each_partition_once_and_on_its_own_socket():
    shares = plan(TOPOLOGIES / "tuo.CPX.xml", "-n", 24)
    assert column(shares, "ROCR_VISIBLE_DEVICES") == [str(rank) for rank in range(24)]
    assert [numbers(share["cpus"])[0] // 24 for share in shares] == [rank // 6 for rank in range(24)]
    assert len({share["devices"][0]["pci"] for share in shares}) == 4


def test_flat_roots_of_one_address_are_one_card():
    flat, composite = (plan(TOPOLOGIES / name) for name in ("intel-flat-4gpu.xml", "intel-4gpu.xml"))
    assert flat == composite and column(flat, "devices")[:3] == ["gpu0.0", "gpu0.1", "gpu1.0"]
    assert ask("name", "--node", TOPOLOGIES / "intel-flat-4gpu.xml", "ze3", env={HIERARCHY: "FLAT"})["name"] == "gpu1.1"


def test_rocm_does_not_count_in_bus_order():
    assert visible(TOPOLOGIES / "epyc-corona-p2.xml") == [f"gpu{card}" for card in "32017645"]


def test_shared_uuids_are_not_used_and_ucx_gets_the_near_port():
    shares = plan(TOPOLOGIES / "ipa20.xml")
    assert column(shares, "CUDA_VISIBLE_DEVICES") == list("1032")
    shares = plan(TOPOLOGIES / "ipa20.xml", "--nic", "nearest")
    assert shares[0]["env"].items() >= {"UCX_NET_DEVICES": "mlx5_0:1,hsi0", "FI_VERBS_DEVICE_NAME": "mlx5_0"}.items()


def test_nvlinks_without_a_switch_are_kept():
    assert [link["bandwidth"] for link in ask("snapshot", "--node", TOPOLOGIES / "ipa20.xml")["links"]] == [150000] * 6
