"""`ls`, `name` and `explain`."""

import pytest
from support import (
    HIERARCHY,
    MASK,
    SELECTOR,
    ask,
    column,
    execute,
    plan,
    refusal,
    standing_back,
    tilebind,
    visible,
    write_node,
)

ARC_AND_UHD = [
    {"vendor": "intel", "pci": "0000:00:02.0", "integrated": True},
    {"vendor": "intel", "pci": "0000:03:00.0"},
]


@pytest.mark.parametrize(
    ("mask", "tiles"),
    [
        ("", range(12)),
        ("default", range(12)),
        ("0, 1,2", [0, 1, 2]),
        ("0,1,", [0, 1]),
        ("0,0,1", [0, 1]),
        ("-1,0,1", [0, 1]),
        ("1-3", [1]),
        ("0 1", [0]),
        ("0;1", [0]),
        ("0x2,3", [2, 3]),
        ("010,0,1", [0, 1, 8]),
    ],
)
def test_masks_as_people_type_them(mask, tiles):
    assert visible("aurora", {HIERARCHY: "COMBINED", MASK: mask}) == [f"gpu{tile // 2}.{tile % 2}" for tile in tiles]


def test_the_tree_shows_what_is_hidden_and_by_what():
    lines = tilebind("ls", "--node", "aurora", env={MASK: "0,1,2", SELECTOR: "level_zero:1,2"}).stdout.splitlines()
    assert [line.split(None, 1) for line in lines if line.startswith("  ")][:4] == [
        ["gpu0.0", f"hidden by {SELECTOR}"],
        ["gpu0.1", "level_zero:gpu:0"],
        ["gpu1.0", "level_zero:gpu:1"],
        ["gpu1.1", f"hidden by {MASK}"],
    ]


def test_cuda_and_hip_keep_the_order_of_their_lists():
    assert visible("polaris", {"CUDA_VISIBLE_DEVICES": "3,0,-1,1"}) == ["gpu3", "gpu0"]
    assert visible("frontier", {"ROCR_VISIBLE_DEVICES": "5,1,7", "HIP_VISIBLE_DEVICES": "2,0,2"}) == ["gpu7", "gpu5"]
    assert visible("frontier", {"CUDA_VISIBLE_DEVICES": "4"}) == ["gpu4"]


def test_slices_count_cards_after_the_mask():
    devices = ask("ls", "--node", "aurora", env={MASK: "4,6", "ZEX_NUMBER_OF_CCS": "1:2"})["devices"]
    assert [[part["name"] for part in device["sub_devices"]] for device in devices] == [[], ["gpu3.0.0", "gpu3.0.1"]]


def test_tiles_have_names_of_their_own():
    env = {HIERARCHY: "COMPOSITE"}
    card = ask("ls", "--node", "aurora", env=env)["devices"][0]
    assert [(part["name"], part["filter"], part["ordinals"]) for part in card["sub_devices"]] == [
        ("gpu0.0", None, None),
        ("gpu0.1", None, None),
    ]
    tile = ask("name", "--node", "aurora", "ze0.1", env=env)
    assert tile["name"] == "gpu0.1" and {"scheme": "hwloc", "name": "ze0.1"} in tile["names"]
    assert "filter" not in {name["scheme"] for name in tile["names"]}
    assert ask("name", "--node", "aurora", "ze0", env=env)["name"] == "gpu0"


def test_how_the_variables_spell_a_device():
    env = {HIERARCHY: "COMPOSITE", MASK: "2,4"}
    tile, card = (ask("name", "--node", "aurora", name, env=env) for name in ("gpu4.1", "gpu4"))
    assert (tile["flat_mask"], tile["composite_mask"], card["flat_mask"]) == ("9", "4.1", "8,9")
    assert visible("aurora", env | {SELECTOR: tile["selector"]}) == ["gpu4.1"]


def test_a_filter_string_is_no_selector():
    assert "=level_zero:2" in refusal("ls", "--node", "aurora", env={SELECTOR: "level_zero:gpu:2"})
    assert ask("name", "--node", "aurora", "level_zero:gpu:2")["name"] == "gpu1.0"


def test_two_gpus_with_two_views_each(tmp_path):
    node = write_node(tmp_path, ARC_AND_UHD)
    assert visible(node, {}, "--opencl", "gpu") == ["gpu1", "gpu0"] * 2
    assert column(plan(node), "devices") == ["gpu1"]


def test_tiles_of_one_card_make_one_root():
    def roots(node, mask):
        devices = ask("ls", "--node", node, env={HIERARCHY: "COMPOSITE", MASK: mask})["devices"]
        return [[part["name"] for part in device["sub_devices"]] for device in devices]

    assert roots("pvc:1x2", "0.0,0.1") == [["gpu0.0", "gpu0.1"]]
    assert roots("pvc:2x4", "0.2,1.3,1.0,0.3") == [["gpu0.2", "gpu0.3"], ["gpu1.0", "gpu1.3"]]
    assert visible("pvc:1x2", {HIERARCHY: "FLAT", MASK: "0,1"}) == ["gpu0.0", "gpu0.1"]


def test_the_discrete_card_comes_first(tmp_path):
    node = write_node(tmp_path, ARC_AND_UHD)
    assert (visible(node, {MASK: "0"}), visible(node, {MASK: "1"})) == (["gpu1"], ["gpu0"])
    by_address = {"ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1"}
    assert (visible(node, by_address), visible(node, by_address | {MASK: "0"})) == (["gpu1", "gpu0"], ["gpu0"])


@pytest.mark.parametrize("device", ["gpu4.1", "gpu4"])
def test_the_isolating_line_can_be_pasted(device):
    env = {MASK: "0", SELECTOR: "level_zero:5;opencl:cpu"}
    line = tilebind("name", "--node", "aurora", device, env=env).stdout.splitlines()[-1]
    pasted = dict(entry.split("=", 1) for entry in execute("sh", "-c", f"{line}; env", env=env).stdout.splitlines())
    assert visible("aurora", pasted) == [device]


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("gpu6", 1),
        ("gpu0.2", 1),
        ("gpu:12", 1),
        ("0002:18:00.0", 1),
        ("ze9", 1),
        ("gpu:gpu", 2),
        ("host", 2),
        ("0.1", 2),
    ],
)
def test_a_name_that_matches_nothing_or_is_malformed(name, status):
    assert name in refusal("name", "--node", "aurora", name, status=status)


@pytest.mark.parametrize(
    ("node", "env", "kind", "fix"),
    [
        ("aurora", {HIERARCHY: "FLAT", MASK: "2.1"}, "mask_dotted_entry", f"{MASK}=5"),
        ("aurora", {MASK: "1-3"}, "mask_cut_short", f"{MASK}=1,2,3"),
        ("aurora", {MASK: "0 1"}, "mask_cut_short", f"{MASK}=0,1"),
        ("aurora", {MASK: "0;1"}, "mask_cut_short", f"{MASK}=0,1"),
        ("aurora", {MASK: "010"}, "mask_octal", f"{MASK}=10"),
        ("aurora", {MASK: "0,,1"}, "mask_unreadable", f"{MASK}=0,1"),
        ("aurora", {MASK: ""}, "mask_empty", "unset"),
        ("aurora", {MASK: "3,1"}, "mask_order_ignored", "ascending"),
        ("aurora", {MASK: "0,12"}, "mask_out_of_range", "0 to 11"),
        ("aurora", {HIERARCHY: "composite"}, "hierarchy_ignored", "=COMPOSITE"),
        ("aurora", {SELECTOR: "level_zero:gpu:2"}, "selector_unreadable", "=level_zero:2"),
        ("aurora", {MASK: "3", SELECTOR: "level_zero:3"}, "selector_out_of_range", "=level_zero:gpu"),
        ("aurora", {SELECTOR: "level_zero:0.1"}, "selector_no_such_part", "COMPOSITE"),
        ("pvc:2x2", {SELECTOR: "level_zero:*;!level_zero:1"}, "selector_drops_backend", "=level_zero:0,2,3"),
        ("aurora", {SELECTOR: "opencl:cpu"}, "no_device", "unset"),
        ("aurora", {"ZEX_NUMBER_OF_CCS": "4"}, "slices_stop_driver", "0:4"),
        ("aurora", {"ZEX_NUMBER_OF_CCS": "0:8"}, "slices_ignored", "0:4"),
        ("frontier", {"ROCR_VISIBLE_DEVICES": "0,,1"}, "mask_unreadable", "=0,1"),
        ("frontier", {"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}, "stacked_masks", "unset HIP_VISIBLE"),
        ("polaris", {"CUDA_VISIBLE_DEVICES": "0-3"}, "mask_cut_short", "=0,1,2,3"),
        ("polaris", {"CUDA_DEVICE_ORDER": "pci_bus_id"}, "order_unreadable", "=PCI_BUS_ID"),
    ],
)
def test_each_trap_has_a_fix(node, env, kind, fix):
    explanation = ask("explain", "--node", node, env=env, status=1)
    [finding] = explanation["findings"]
    assert finding["kind"] == kind and fix in finding["fix"]
    assert {variable["name"] for variable in explanation["variables"]} == set(env)


def test_a_sound_environment_has_no_findings():
    explanation = ask(
        "explain", "--node", "aurora", env={HIERARCHY: "COMPOSITE", MASK: "0,1.1", SELECTOR: "level_zero:gpu"}
    )
    assert explanation["findings"] == [] and "left with gpu0.0, gpu0.1, gpu1.1" in explanation["variables"][1]["effect"]


def test_ls_plan_and_run_reuse_the_messages():
    env = {MASK: "0.1"}
    fix = ask("explain", "--node", "pvc:2x2", env=env, status=1)["findings"][0]["fix"]
    assert fix in tilebind("ls", "--node", "pvc:2x2", env=env).stderr
    assert fix in refusal("plan", "--node", "pvc:2x2", env=env)
    assert fix in standing_back("--node", "pvc:2x2", "--", "true", env=env)
