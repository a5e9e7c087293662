"""Rules of the GPU drivers and of discovery. tests/system/test_real_drivers.py checks the former at random."""

import json

import pytest
from machine import UUID, Machine
from support import (
    HIERARCHY,
    MASK,
    SELECTOR,
    TILEBIND,
    TOPOLOGIES,
    ask,
    column,
    execute,
    needs_topologies,
    numbers,
    plan,
    refusal,
    tilebind,
    visible,
    write_node,
)

ROCR, HIP, CUDA = (f"{name}_VISIBLE_DEVICES" for name in ("ROCR", "HIP", "CUDA"))
SLICES = "ZEX_NUMBER_OF_CCS"
FLEX, B580 = ({"vendor": "intel", "device_id": device} for device in (0x56C0, 0xE20B))
MAX = {"vendor": "intel", "device_id": 0x0BD5, "parts": [{}, {}]}
MIG_UUID = "MIG-c7384736-a75d-5afc-978f-d2f1294409fd"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def kinds(node, env):
    return [finding["kind"] for finding in ask("explain", "--node", node, env=env, status=None)["findings"]]


@needs_topologies
def test_gpus_below_numa_nodes_without_cpus_are_not_called_local():
    path = TOPOLOGIES / "nvml-4gpu.xml"
    assert [card.get("has_local_cpus", True) for card in ask("snapshot", "--node", path)["cards"]].count(False) >= 3
    assert "nearest CPUs" in tilebind("ls", "--node", path).stdout


@pytest.mark.parametrize("name", [HIP, CUDA])
def test_an_empty_list_hides_every_amd_gpu(name):
    assert visible("frontier", {name: ""}) == [] and name in refusal("plan", "--node", "frontier", env={name: ""})
    assert visible("frontier", {CUDA: "", HIP: "2"}) == ["gpu2"] and visible("frontier", {CUDA: "2", HIP: ""}) == []


@pytest.mark.parametrize(
    ("name", "value", "cards"),
    [
        (ROCR, "0x1", [1]),
        (ROCR, "+1", [1]),
        (ROCR, "010", [8]),
        (ROCR, "0,,1", []),
        (ROCR, "0,99,,1", [0]),
        (ROCR, "0,1,2,3,4,5,6,7,8,9,10,,", list(range(11))),
        (ROCR, "gpu-ab00000000000003", [3]),
        (ROCR, "GPU-ab", []),
        (HIP, "01", []),
        (HIP, '"1,2"', [1, 2]),
        (HIP, "GPU-AB00000000000003", []),
        (HIP, "GPU-ab", [0]),
    ],
)
def test_rocm_lists(name, value, cards, tmp_path):
    node = write_node(tmp_path, [{"vendor": "amd", "runtime_order": i, "uuid": f"GPU-ab{i:014x}"} for i in range(11)])
    assert visible(node, {name: value}) == [f"gpu{card}" for card in cards]


def test_intel_masks_count_by_address_and_the_list_goes_by_family(tmp_path):
    node = write_node(tmp_path, [FLEX, B580])
    assert visible(node) == ["gpu1", "gpu0"] and visible(node, {MASK: "0"}) == ["gpu0"]
    assert column(plan(node, "--see", "job", "--order", "device"), "TILEBIND_DEVICE_INDEX") == ["1", "0"]
    assert ask("name", "--node", node, "ze0")["name"] == "gpu1"


def test_a_card_of_an_unknown_family_has_no_known_place(tmp_path):
    node = write_node(tmp_path, [FLEX, {"vendor": "intel", "device_id": 0x1234}])
    assert not ask("ls", "--node", node)["order_known"] and "cannot be known" in refusal(
        "name", "--node", node, "gpu:0"
    )
    assert "by family" in "".join(ask("plan", "--node", node, "--see", "job")["notes"])


def test_the_default_hierarchy_of_unlike_cards_is_unknown(tmp_path):
    node = write_node(tmp_path, [MAX, B580])
    listing = ask("ls", "--node", node)
    assert (listing["hierarchy"], listing["hierarchy_known"], kinds(node, {})) == (None, False, ["hierarchy_unknown"])
    assert column(plan(node), HIERARCHY) == ["FLAT"] * 3
    for counting in ({MASK: "1"}, {SELECTOR: "level_zero:1"}):
        assert f"set {HIERARCHY}" in refusal("plan", "--node", node, env=counting)


@pytest.mark.parametrize(
    ("cards", "value"),
    [([MAX], "4"), ([MAX], "0:0"), ([MAX], "0:4,1"), ([FLEX], "0:4"), ([FLEX], "0"), ([MAX, B580], "0:4")],
)
def test_slice_settings_under_which_no_device_starts(cards, value, tmp_path):
    node, env = write_node(tmp_path, cards), {SLICES: value, HIERARCHY: "FLAT"}
    assert visible(node, env) == [] and kinds(node, env) == ["slices_stop_driver"]
    for share in plan(node, env=env):
        assert visible(node, env | share["env"]) == column([share], "devices")


def test_slices_on_a_mixed_node(tmp_path):
    node = write_node(tmp_path, [MAX, B580])
    assert column(plan(node, "--order", "device", env={SLICES: "0:4"}), SLICES) == ["0:4", "0:4", "default"]
    assert "--see own" in refusal("plan", "--node", node, "--gpus", "gpu0", "--per", "slice", "--see", "all")


def test_a_slice_count_is_capped():
    assert len(ask("ls", "--node", "aurora", env={SLICES: "0:8"})["devices"][0]["sub_devices"]) == 4


def test_integrated_goes_by_device_id(machine):
    machine.xe("0000:00:02.0", "e20b", [["gt0-rc"]])
    machine.xe("0000:00:10.0", "64a0", [["gt0-rc"]])
    assert [card.get("integrated", False) for card in machine.ask("snapshot")["cards"]] == [False, True]
    assert column(machine.plan("-n", 2), MASK) == ["0", "0"]


def test_an_unknown_card_is_integrated_by_its_address(machine):
    machine.i915("0000:00:02.0", "3e92", gts=1)
    assert machine.ask("snapshot")["cards"][0]["integrated"]


def test_a_card_without_its_link_is_not_counted(machine):
    for bus in ("18", "42"):
        machine.xe(f"0000:{bus}:00.0", "e20b", [["gt0-rc"]])
    machine.link("dev/dri/by-path/pci-0000:42:00.0-render", "dev/dri/renderD129")
    assert [(share["devices"][0]["name"], share["env"][MASK]) for share in machine.plan("-n", 2)] == [("gpu1", "0")] * 2
    assert "by-path" in machine.ask("ls")["hidden"][0]["by"]


def test_a_mask_of_four_levels_aborts_the_program():
    said = refusal("ls", "--node", "aurora", env={HIERARCHY: "COMPOSITE", MASK: "0.0.0.0"})
    assert "kills the program" in said and said.endswith(f"{MASK}=0.0\n")


def test_one_barred_render_node_stops_all_of_rocm(machine):
    for bus in ("11", "21"):
        machine.amd(f"0000:{bus}:00.0")
    (machine.root / "dev/dri/renderD128").chmod(0)
    # In a user namespace without a map, root too obeys a file's mode.
    listing = json.loads(execute("unshare", "-U", TILEBIND, "ls", "--json", env=machine.env).stdout)
    assert listing["devices"] == [] and all("permissions" in hidden["by"] for hidden in listing["hidden"])
    assert "group" in listing["findings"][0]["fix"]


def test_nvidia_device_files_that_are_not_made_yet(machine):
    machine.nvidia("0000:07:00.0", minor=0, granted=False)
    assert machine.ask("ls")["hidden"] == [{"name": "gpu0", "by": "cgroup or container"}]
    (machine.root / "dev/nvidiactl").unlink()
    assert machine.devices() == ["gpu0"] and "not made yet" in machine.ask("plan")["notes"][0]


def mig_machine(machine, release):
    machine.write(
        "proc/driver/nvidia/version", f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {release}  Build"
    )
    machine.nvidia("0000:07:00.0", minor=0)
    machine.nvidia("0000:46:00.0", minor=1)
    for gpu_instance, compute_instance in [(1, 0), (1, 1), (2, 0)]:
        machine.mig(0, gpu_instance, compute_instance=compute_instance)
    return machine


@pytest.mark.parametrize(("release", "shown"), [("565.57.01", ["gpu0.0"]), ("570.86.15", ["gpu0.0", "gpu0.2", "gpu1"])])
def test_how_many_mig_instances_show(machine, release, shown):
    assert mig_machine(machine, release).devices() == shown
    answer = machine.ask("plan", "--order", "device")
    assert column(answer["ranks"], "devices") == ["gpu0.0", "gpu0.1", "gpu0.2", "gpu1"]
    assert "before R470" in answer["notes"][0]


def test_a_rank_gets_several_mig_instances(machine):
    mig_machine(machine, "580.65.06")
    [share] = machine.plan("--gpus", "gpu0.1,gpu0.2", "--gpus-per-rank", 2)
    assert share["env"][CUDA] == f"MIG-{UUID}0/1/1,MIG-{UUID}0/2/0" and share["env"]["TILEBIND_DEVICE_INDEX"] == "0,1"
    assert "each GPU instance" in refusal("plan", "--gpus", "gpu0.0,gpu0.1", "--gpus-per-rank", 2, env=machine.env)


def test_a_mig_instances_own_uuid_is_no_fault(machine):
    listing = mig_machine(machine, "580.65.06").ask("ls", **{CUDA: MIG_UUID})
    assert listing["findings"] == [] and "any of gpu0.0, gpu0.1, gpu0.2" in listing["notes"][0]


@pytest.mark.parametrize("instances", [[1], [1, 2]])
def test_a_mask_of_an_instances_own_uuid_passes_through(machine, instances):
    machine.nvidia("0000:07:00.0", minor=0)
    for instance in instances:
        machine.mig(0, instance)
    env = machine.env | {CUDA: MIG_UUID}
    assert tilebind("run", "--keep-cpus", "--", "printenv", CUDA, env=env).stdout == MIG_UUID + "\n"


def test_wsl_points_to_the_live_list(machine):
    machine.write("dev/dxg", "")
    assert "ls --live" in tilebind("ls", env=machine.env).stderr


@needs_topologies
def test_xe_links_are_bandwidths_between_tiles(tmp_path):
    text = (TOPOLOGIES / "intel-4gpu.xml").read_text()
    ends = [
        text.split(f'name="{name}"')[0].rpartition('gp_index="')[2].split('"')[0]
        for name in ("ze0", "ze0.0", "ze1", "ze1.1")
    ]
    indexes = "".join(f"OSDev:{end} " for end in ends)
    values = "0 0 50000 0 0 0 0 50000 50000 0 0 0 0 50000 0 0 "
    matrix = f"""<distances2hetero nbobjs="4" kind="25" name="XeLinkBandwidth">
        <indexes length="{len(indexes)}">{indexes}</indexes>
        <u64values length="{len(values)}">{values}</u64values></distances2hetero></topology>"""
    (tmp_path / "node").write_text(text.replace("</topology>", matrix))
    assert ask("snapshot", "--node", tmp_path / "node")["links"] == [
        {"from": "gpu0.0", "to": "gpu1.1", "bandwidth": 26200}
    ]


@pytest.mark.parametrize(("capacities", "slow"), [((1024, 1024, 446, 446), [2, 3]), ((1024, 1024, 1000, 1000), [])])
def test_kinds_of_core(machine, capacities, slow):
    for cpu, capacity in enumerate(capacities):
        machine.write(f"sys/devices/system/cpu/cpu{cpu}/cpu_capacity", capacity)
    runs = machine.ask("snapshot")["cores"]
    assert [cpu for run in runs if run.get("kind") == "efficiency" for cpu in numbers(run["threads"][0])] == slow


def test_explain_names_the_instances_that_cuda_drops(machine):
    [finding] = ask("explain", env=mig_machine(machine, "570.86.15").env, status=1)["findings"]
    assert finding["kind"] == "mig_limit" and "and not gpu0.1" in finding["message"]
    assert ask("explain", env=machine.env | {CUDA: f"MIG-{UUID}0/2/0"})["findings"] == []


def test_an_empty_entry_of_a_uuid_mask_names_no_card_whose_uuid_is_unknown(tmp_path):
    uuid = "GPU-8fde4a00-1111-2222-3333-444455556666"
    node = write_node(tmp_path, [{"vendor": "nvidia", "uuid": uuid}, {"vendor": "nvidia"}])
    assert visible(node, {"CUDA_VISIBLE_DEVICES": f"{uuid},"}) == ["gpu0"]
