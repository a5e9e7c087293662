"""The live commands on test drivers, loaded as the real ones are. They give what Intel's null mode cannot."""

import pytest
from machine import Machine
from support import (
    BUILD,
    HIERARCHY,
    SELECTOR,
    TILEBIND,
    ask,
    column,
    needs_rig,
    plan,
    refusal,
    tilebind,
    visible,
    write_node,
)

needs_cuda_headers = pytest.mark.skipif(
    not (BUILD / "tests" / "drivers" / "cuda_driver").exists(),
    reason="needs NVIDIA's headers, which ./dev test sets up",
)


def drivers(*names, **extra):
    folders = ":".join(str(BUILD / "tests" / "drivers" / f"{name}_driver") for name in names)
    return {"LD_LIBRARY_PATH": folders, "TILEBIND_SYCL_MODULE": "off", HIERARCHY: "COMPOSITE", **extra}


def descriptors(device, **extra):
    return ask("info", "--node", "aurora", device, env=drivers("level_zero", **extra))["intel"]


@needs_rig
def test_every_descriptor_of_a_tile_and_its_card():
    assert descriptors("gpu4.1") == {
        "device_id": 0x0BD6,
        "gpu_eu_count": 200,
        "gpu_hw_threads_per_eu": 8,
        "gpu_eu_simd_width": 16,
        "gpu_slices": 5,
        "gpu_subslices_per_slice": 6,
        "gpu_eu_count_per_subslice": 7,
        "max_mem_bandwidth": 900 * 10**9,
        "free_memory": 1401,
        "memory_clock_rate": 1600,
        "memory_bus_width": 64,
        "uuid": "c4" + "0" * 29 + "2",
        "pci_address": "0001:42:00.0",
        "current_clock_throttle_reasons": ["power_cap", "thermal_limit"],
        "fan_speed": 41,
        "min_power_limit": 300000,
        "max_power_limit": 600000,
    }
    assert (
        descriptors("gpu4").items()
        >= {"free_memory": 2801, "memory_clock_rate": 1500, "max_mem_bandwidth": 901 * 10**9}.items()
    )
    assert descriptors("gpu0.0")["current_clock_throttle_reasons"] == [] and "fan_speed" not in descriptors("gpu0.0")
    assert "600000 mW" in tilebind("info", "--node", "aurora", "gpu4", env=drivers("level_zero")).stdout


@needs_rig
def test_the_descriptors_that_only_windows_has():
    assert descriptors("gpu4", TEST_DRIVER="wsl").items() >= {"luid": "ab00000000000000", "node_mask": 2}.items()


@needs_rig
@pytest.mark.parametrize(
    "variant",
    [{}, {"TEST_DRIVER": "no_sysman_address"}, {"TEST_DRIVER": "swapped"}, {"ZES_ENABLE_SYSMAN": "1"}],
    ids=str,
)
def test_sysman_is_joined_by_address_or_uuid(variant):
    assert [descriptors(f"gpu{card}.0", **variant)["free_memory"] for card in range(6)] == list(range(1000, 1600, 100))


@needs_rig
def test_a_card_that_sysman_lacks_gets_no_neighbours_figures():
    assert not {"free_memory", "max_power_limit"} & descriptors("gpu0", TEST_DRIVER="absent_from_sysman").keys()
    assert descriptors("gpu1.0", TEST_DRIVER="absent_from_sysman")["free_memory"] == 1100


@needs_rig
def test_every_driver_is_walked(tmp_path):
    cards = [{"vendor": "intel", "pci": "0000:00:02.0", "integrated": True}, {"vendor": "intel", "pci": "0000:03:00.0"}]
    node, env = write_node(tmp_path, cards), drivers("level_zero", TEST_DRIVER="two_drivers")
    devices = ask("ls", "--live", "--node", node, env=env)["devices"]
    assert [(device["name"], device["platform"]) for device in devices] == [("gpu1", 0), ("gpu0", 1)]
    assert ask("verify", "--node", node, env=env)["match"]


@needs_rig
def test_verify_goes_by_address():
    assert (
        ask("verify", "--node", "aurora", env=drivers("level_zero", **{SELECTOR: "level_zero:2"}))["live"]["devices"][
            0
        ]["name"]
        == "gpu2"
    )
    output = tilebind("verify", "--node", "aurora", env=drivers("level_zero", TEST_DRIVER="swapped"), status=1).stdout
    assert "shows [gpu1 of" in output and "tilebind snapshot" in output
    tilebind("verify", "--node", "pvc:6x2", env=drivers("level_zero"), status=1)


@needs_rig
@pytest.mark.parametrize(
    ("variant", "said"),
    [("hang", "did not answer within 1 s"), ("crash", "crashed (Aborted)"), ("error", "0x70020000")],
)
def test_a_driver_in_trouble_yields_a_message(variant, said):
    assert said in refusal(
        "ls", "--live", "--node", "aurora", "--timeout", 1, env=drivers("level_zero", TEST_DRIVER=variant), status=1
    )


@needs_rig
def test_plan_run_and_ls_start_no_driver():
    for command in (["plan"], ["ls"], ["explain"], ["run", "--", "true"]):
        tilebind("--node", "pvc:2x2", *command, env=drivers("level_zero", TEST_DRIVER="crash"))


@needs_rig
def test_a_live_snapshot_has_xe_links():
    node = ask("snapshot", "--live", "--node", "aurora", env=drivers("level_zero"))
    assert node["links"][0] == {"from": "gpu0.0", "to": "gpu1.1", "bandwidth": 25000} and len(node["links"]) == 6
    assert node["cards"][5]["parts"][0]["uuid"] == "c5" + "0" * 29 + "1"


@needs_cuda_headers
def test_the_mask_is_there_before_the_runtime_starts():
    for rank in range(4):
        run = ["--node", "polaris", "--keep-cpus", "--rank", rank, "--ranks", 4, "--"]
        listing = ask("run", *run, TILEBIND, "ls", "--live", "--json", "--node", "polaris", env=drivers("cuda"))
        assert [device["name"] for device in listing["devices"]] == [f"gpu{3 - rank}"]


@needs_cuda_headers
def test_nvml_gives_facts_and_links(tmp_path):
    info = ask("info", "--node", "polaris", "gpu3", env=drivers("nvml"))
    assert (info["model"], info["memory"], info["uuid"], info["intel"]) == ("Test GPU 3", 1003, "GPU-aaaa0003", {})
    tilebind("snapshot", "--live", "--node", "polaris", "-o", tmp_path / "node", env=drivers("nvml"))
    assert set(column(plan(tmp_path / "node", "--gpus-per-rank", 2), "devices")) == {"gpu0,gpu2", "gpu1,gpu3"}
    assert "cuInit" in refusal("verify", "--node", "polaris", env=drivers("cuda", TEST_DRIVER_FAILS=1), status=1)


@needs_cuda_headers
def test_nvml_gives_mig_instances_their_own_uuids(tmp_path):
    machine = Machine(tmp_path)
    machine.nvidia("0000:46:00.0", minor=0)
    for instance in (1, 2):
        machine.mig(0, instance)
    tilebind("snapshot", "--live", "-o", tmp_path / "node", env=machine.env | drivers("nvml"))
    assert column(plan(tmp_path / "node"), "CUDA_VISIBLE_DEVICES") == ["MIG-bbbb0011", "MIG-bbbb0021"]
    for name in ("MIG-bbbb0021", "MIG-GPU-aaaa0001/2/0"):
        assert visible(tmp_path / "node", {"CUDA_VISIBLE_DEVICES": name}) == ["gpu0.1"]


def test_a_live_request_says_what_is_missing(tmp_path):
    for library in ("libze_loader.so.1", "libcuda.so.1", "libamdhip64.so"):
        (tmp_path / library).write_text("")
    said = refusal("ls", "--live", env={"TILEBIND_SYCL_MODULE": "/no/module.so", "LD_LIBRARY_PATH": tmp_path}, status=1)
    assert all(name in said for name in ("SYCL module", "Level Zero is missing", "CUDA's driver is missing"))
