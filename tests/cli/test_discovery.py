"""Discovery on file trees laid out as each kernel driver lays them out."""

import pytest
from machine import UUID, Machine
from support import HIERARCHY, ask, column, refusal, tilebind


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_i915_max_cards_by_address_with_their_sockets(machine):
    machine.i915("0001:18:00.0", "0bd6", gts=2, socket=1)
    machine.i915("0000:6c:00.0", "0bd6", gts=2)
    machine.i915("0000:7c:00.0", "0bda", gts=1)
    assert machine.devices() == ["gpu0.0", "gpu0.1", "gpu1", "gpu2.0", "gpu2.1"]
    assert [(share["cpus"], share["memory"]) for share in machine.plan("-n", 2)] == [("0-1", "0"), ("2-3", "1")]


def test_a_media_unit_is_no_tile_and_an_integrated_gpu_is_not_used(machine):
    machine.i915("0000:00:02.0", "7d55", gts=2)
    machine.xe("0000:03:00.0", "e20b", [["gt0-rc", "gt1-mc"]])
    assert machine.devices(**{HIERARCHY: "FLAT"}) == ["gpu1", "gpu0"]
    assert column(machine.plan("-n", 2), "devices") == ["gpu1"] * 2
    assert column(machine.plan("--gpus", "gpu0"), "ZE_AFFINITY_MASK") == ["1"]


def test_xe_tiles(machine):
    machine.xe("0000:18:00.0", "0bd5", [["gt0-rc"], ["gt1-rc"]])
    assert machine.devices() == ["gpu0.0", "gpu0.1"]


def test_what_is_no_gpu_is_left_out(machine):
    machine.pci("0000:02:00.0", "1a03:2000", "0300", "ast")
    machine.pci("0000:03:00.0", "1002:515e", "0300", "radeon")
    machine.pci("0000:00:0b.0", "8086:7d1d", "1200", "intel_vpu")
    machine.pci("0000:6b:00.0", "8086:4940", "0b40")
    machine.pci("0000:70:00.0", "10de:22a3", "0680", "nvidia-nvswitch")
    assert "cards" not in machine.ask("snapshot")


def test_a_card_that_cannot_be_opened_keeps_its_name_and_is_not_counted(machine):
    machine.i915("0000:18:00.0", "0bd6", gts=2, granted=False)
    machine.pci("0000:28:00.0", "8086:0bd6", "0380", "vfio-pci")
    machine.i915("0000:42:00.0", "0bd6", gts=2)
    shares = machine.plan()
    assert column(shares, "devices") == ["gpu2.0", "gpu2.1"] and column(shares, "ZE_AFFINITY_MASK") == ["0", "1"]
    assert [hidden["by"] for hidden in machine.ask("ls")["hidden"]][1:3] == ["cgroup or container", "missing driver"]


def test_nvidia_minors_are_not_the_bus_order(machine):
    machine.nvidia("0000:07:00.0", minor=2)
    machine.nvidia("0000:46:00.0", minor=0, granted=False)
    machine.nvidia("0000:85:00.0", minor=1, uuid="GPU-????????-????-????-????-????????????")
    shares = machine.plan("--masks", "uuids")
    assert column(shares, "devices") == ["gpu0", "gpu2"] and column(shares, "CUDA_VISIBLE_DEVICES") == [UUID + "2", "1"]


def test_mig_instances_are_parts(machine):
    machine.nvidia("0000:07:00.0", minor=0)
    for instance in (1, 2, 13):
        machine.mig(0, instance, granted=instance != 2)
    shares = machine.plan()
    assert column(shares, "devices") == ["gpu0.0", "gpu0.2"]
    assert column(shares, "CUDA_VISIBLE_DEVICES") == [f"MIG-{UUID}0/1/0", f"MIG-{UUID}0/13/0"]
    assert machine.devices(**shares[1]["env"]) == ["gpu0.2"]
    assert "one MIG instance" in refusal("plan", "--per", "card", env=machine.env)


def test_a_uuid_that_the_kernel_does_not_tell(machine):
    machine.nvidia("0000:07:00.0", minor=0)
    machine.mig(0, 1, granted=False)
    machine.mig(0, 2)
    env = machine.env | {"CUDA_VISIBLE_DEVICES": "MIG-c7384736-a75d-5afc-978f-d2f1294409fd"}
    assert column(ask("plan", env=env)["ranks"], "devices") == ["gpu0.1"]


def test_a_sandbox_with_device_files_alone(machine):
    for name in ("nvidiactl", "nvidia3"):
        machine.write(f"dev/{name}", "")
    assert column(machine.plan("-n", 2), "CUDA_VISIBLE_DEVICES") == ["0", "0"]


def test_amd_partitions_in_the_kernels_order(machine):
    machine.amd("0000:c1:00.0", partitions=2, unique_id=7)
    machine.amd("0000:11:00.0", unique_id=0xABC, peer=1)
    machine.amd("0000:d1:00.0", granted=False)
    machine.amd("0000:e1:00.0", gfx=110003)
    assert machine.devices() == ["gpu1.0", "gpu1.1", "gpu0", "gpu3"]
    assert column(machine.plan("--order", "device"), "ROCR_VISIBLE_DEVICES") == ["2", "0", "1"]
    by_uuid = machine.plan("--order", "device", "--masks", "uuids")
    assert column(by_uuid, "ROCR_VISIBLE_DEVICES") == ["GPU-0000000000000abc", "0", "1"]
    assert machine.ask("snapshot")["links"] == [{"from": "gpu0", "to": "gpu1.0", "bandwidth": 64000}]
    info = machine.ask("info", "gpu0")
    assert (info["model"], info["memory"], info["uuid"]) == ("AMD Instinct MI300X", 2**37, "GPU-0000000000000abc")


def test_the_best_fabric_that_is_up(machine):
    machine.nic("0000:01:00.0", "8086:1521", "0200", "eno1", 0)
    machine.nic("0000:21:00.0", "15b3:1021", "0207", "ib0", 0, "down", "mlx5_0")
    machine.nic("0000:a1:00.0", "15b3:1021", "0207", "ib1", 1, "up", "mlx5_1")
    assert column(machine.plan("-n", 2), "UCX_NET_DEVICES") == ["mlx5_1:1,ib1"] * 2
    machine.write(machine.nic("0000:41:00.0", "17db:0501", "0200", "hsn0", 0) + "/cxi/cxi3")
    assert column(machine.plan("-n", 1, "--nic", "nearest"), "FI_CXI_DEVICE_NAME") == ["cxi3"]


def test_numa_nodes_without_cpus(machine):
    machine.memory(2, "0", near=0, bandwidth=600)
    machine.memory(3, "0", near=1, bandwidth=600)
    machine.memory(4, "0", near=1, bandwidth=20)
    assert column(machine.plan("-n", 2), "memory") == ["0", "1"]
    assert column(machine.plan("-n", 2, "--mem", "hbm"), "memory") == ["2", "3"]


def test_a_snapshot_replays_the_machine(machine, tmp_path):
    machine.amd("0000:c1:00.0", partitions=3)
    machine.nvidia("0000:07:00.0", minor=0)
    tilebind("snapshot", "-o", tmp_path / "saved", env=machine.env)
    assert ask("plan", "--node", tmp_path / "saved") == machine.ask("plan")
