"""Machines with a failed card, lent functions, or numbers that their drivers keep in unusual places."""

import pytest
from driver_trees import AmdTree, captured_agents
from machine import UUID, Machine
from support import TOPOLOGIES, ask, column, needs_topologies, tilebind


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("failed", range(4))
def test_ranks_get_the_cards_that_have_started_by_their_uuids(machine, failed):
    for minor in range(4):
        machine.nvidia(
            f"0000:1{minor}:00.0", minor, uuid="GPU-????????-????-????-????-????????????" * (minor == failed)
        )
    working = [f"{UUID}{minor}" for minor in range(4) if minor != failed]
    assert column(machine.plan("-n", 3), "CUDA_VISIBLE_DEVICES") == working


@needs_topologies
def test_rocm_smi_counts_in_the_order_of_the_bus(tmp_path):
    tree = AmdTree(tmp_path, captured_agents(TOPOLOGIES / "kfd-mi210.tar.gz"))
    assert [tree.ask("name", name)["pci"] for name in ("rsmi0", "hip:gpu:0")] == ["0000:03:00.0", "0000:63:00.0"]


@pytest.mark.parametrize("shifts", [[0], [28], [0, 28]])
def test_a_partitions_number_is_read_from_either_place(machine, shifts):
    for card in range(4):
        machine.amd(f"0000:1{card}:00.0", partitions=8, unique_id=card + 1, shifts=shifts)
    assert machine.devices() == [f"gpu{card}.{part}" for card in range(4) for part in range(8)]
    assert column(machine.plan("-n", 32), "ROCR_VISIBLE_DEVICES") == list(map(str, range(32)))


@pytest.mark.parametrize("driver", ["vfio-pci", None])
def test_functions_that_are_lent_to_virtual_machines_are_no_cards(machine, driver):
    for address in ("0000:18:00", "0000:42:00"):
        machine.i915(f"{address}.0", "0bd5", 2)
        for function in (1, 2):
            folder = machine.pci(f"{address}.{function}", "8086:0bd5", "0380", driver)
            machine.link(f"{folder}/physfn", f"sys/bus/pci/devices/{address}.0")
    assert "No fault" in tilebind("check", env=machine.env).stdout
    assert machine.devices(ZE_FLAT_DEVICE_HIERARCHY="COMPOSITE") == ["gpu0", "gpu1"]
    machine.pci("0000:60:00.0", "8086:0bd5", "0380", driver)
    assert [finding["kind"] for finding in ask("check", env=machine.env, status=1)["findings"]] == ["no_driver"]
