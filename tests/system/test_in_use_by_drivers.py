"""`ps` on the GPUs that processes use: NVML's stand-in, and trees laid out by the kernel's documentation."""

import pytest
from driver_trees import AmdTree, made_up_agents
from machine import Machine
from running_jobs import APP, job
from support import BUILD, MPIEXEC, ask, tilebind

NVML = BUILD / "tests" / "drivers" / "nvml_driver"
needs_nvml = pytest.mark.skipif(not NVML.exists(), reason="needs NVIDIA's headers, which ./dev test sets up")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """The ids of two ranks that see every GPU, in the order of the ranks."""
    with job(tmp_path_factory.mktemp("job"), *MPIEXEC["mpich"], "-n", 2, *APP) as (_, pids):
        yield [one["pid"] for one in ask("ps", *pids, status=None)["processes"]]


def looked(pids, env, *options):
    seen = ask("ps", *options, *pids, env=env, status=None)
    used = [one["in_use"] and [gpu["name"] for gpu in one["in_use"]] for one in seen["processes"]]
    return used, {finding["kind"] for finding in seen["findings"]}, seen


def on_nvml(pids, contexts, variable="TEST_CONTEXTS"):
    text = " ".join(str(number) for context in contexts for number in context)
    return looked(pids, {"LD_LIBRARY_PATH": NVML, variable: text}, "--node", "polaris")


@needs_nvml
@pytest.mark.parametrize("variable", ["TEST_CONTEXTS", "TEST_MPS_CONTEXTS"])
def test_ranks_that_choose_are_judged_by_what_nvml_lists(ranks, variable):
    used, kinds, seen = on_nvml(ranks, [(pid, 0, 900) for pid in ranks], variable)
    assert used == [["gpu0"], ["gpu0"]] and {"far_device", "shared_device", "idle_device"} <= kinds
    assert "GPUs" not in seen["not_judged"] and len(seen["processes"][0]["devices"]) == 4


@needs_nvml
def test_a_stray_context_and_a_process_that_only_sees_gpus(ranks):
    used, _, seen = on_nvml(ranks, [(ranks[0], 3, 4000), (ranks[0], 0, 420), (ranks[0], 2, 2000)])
    assert used == [["gpu2", "gpu3"], []] and any("small context on gpu0" in note for note in seen["notes"])


@needs_nvml
def test_ids_of_another_namespace_are_not_taken_for_ours(ranks):
    assert on_nvml(ranks, [(2**30, 1, 900), (ranks[0], 0, 900)])[0] == [None, None]


@needs_nvml
def test_a_process_without_a_launcher_is_found_by_its_gpu(tmp_path):
    with job(tmp_path, *APP, ranks=1) as (_, [pid]):
        env = {"LD_LIBRARY_PATH": NVML, "TEST_CONTEXTS": f"{pid} 2 900 " * 300}
        table = tilebind("ps", "--node", "polaris", env=env, status=None).stdout
    [row] = [line.split() for line in table.splitlines() if line.startswith(f"{pid} ")]
    assert "in use" in table and row[4] == "gpu2"


def client(machine, pid, descriptor, driver, address, **figures):
    lines = {"driver": driver, "client_id": descriptor, "pdev": address, **figures}
    text = "".join(f"drm-{key.replace('_', '-')}:\t{value}\n" for key, value in lines.items())
    machine.write(f"proc/{pid}/fdinfo/{descriptor}", "pos:\t0\nflags:\t0100002\n" + text)


def test_intels_tiles_by_their_memory_and_work(ranks, tmp_path):
    machine, first, second = Machine(tmp_path), "0000:18:00.0", "0000:42:00.0"
    machine.xe(first, "0bd5", [["gt0-rc"], ["gt1-rc"]])
    machine.i915(second, "0bd5", 2)
    for pid in ranks:
        client(machine, pid, 3, "xe", first, total_vram0="256 KiB", total_vram1=0, cycles_ccs=0, total_cycles_ccs=99)
        client(machine, pid, 4, "i915", second, total_local0=0, engine_compute="0 ns", engine_capacity_compute=4)
    assert looked(ranks, machine.env)[0] == [[], []]
    client(machine, ranks[0], 5, "xe", first, total_vram0="2 MiB", total_vram1="3145728 KiB", cycles_ccs=7)
    client(machine, ranks[1], 5, "i915", second, total_local0="8 MiB", total_local1=0, engine_compute="9 ns")
    assert looked(ranks, machine.env)[0] == [["gpu0.1"], ["gpu1.0"]]


def test_amds_partitions_by_their_queues_and_memory(ranks, tmp_path):
    tree = AmdTree(tmp_path, made_up_agents([(0x11, 2, 1), (0x21, 1, 2)]))
    for pid in ranks:
        for gpu_id in (1001, 1002, 1003):
            tree.write(f"sys/class/kfd/kfd/proc/{pid}/vram_{gpu_id}", 4096)
    assert looked(ranks, tree.env)[0] == [[], []]
    tree.write(f"sys/class/kfd/kfd/proc/{ranks[0]}/queues/0/gpuid", 1002)
    tree.write(f"sys/class/kfd/kfd/proc/{ranks[1]}/vram_1003", 2**32)
    used, kinds, _ = looked(ranks, tree.env)
    assert used == [["gpu0.1"], ["gpu1"]] and "idle_device" in kinds


def test_intels_out_of_tree_driver_by_its_list_of_clients(ranks, tmp_path):
    machine, addresses = Machine(tmp_path), ["0000:18:00.0", "0000:42:00.0"]

    def client_of(card, number, pid, memory=0, busy=0):
        folder = f"sys/bus/pci/devices/{addresses[card]}/drm/card{card + 1}/clients/{number}"
        files = {"pid": pid, "total_device_memory_buffer_objects/created_bytes": memory, "busy/4": busy}
        for name, value in files.items():
            machine.write(f"{folder}/{name}", value)

    for card, address in enumerate(addresses):
        machine.i915(address, "0bd5", 2)
        for number, pid in enumerate(ranks):
            client_of(card, number, pid, memory=4096)
    assert looked(ranks, machine.env)[0] == [[], []]
    client_of(0, 5, ranks[0], memory=2**32)
    client_of(1, 5, ranks[1], busy=9)
    client_of(1, 6, f"<{ranks[0]}>", busy=9)
    assert looked(ranks, machine.env)[0] == [["gpu0"], ["gpu1"]]
    # The driver names no tile, so two ranks on one card may well have a tile each.
    client_of(1, 5, ranks[1])
    client_of(0, 7, ranks[1], memory=2**32)
    used, kinds, _ = looked(ranks, machine.env)
    assert used == [["gpu0"], ["gpu0"]] and "shared_device" not in kinds
