"""The prediction, and `run`, against Intel's and AMD's real drivers on random machines and settings.

TILEBIND_TEST_SEED and TILEBIND_TEST_TREES choose other and more machines. Each is tried under ten settings.
"""

import os
import random

import pytest
from driver_trees import INTEL, AmdTree, IntelTree, captured_agents, made_up_agents, needs_drivers
from support import (
    HIERARCHIES,
    HIERARCHY,
    MASK,
    MPIEXEC,
    TILEBIND,
    TOOLS,
    TOPOLOGIES,
    execute,
    json_lines,
    needs_topologies,
)

pytestmark = [needs_drivers, pytest.mark.slow]
SEED, TREES = (int(os.environ.get(f"TILEBIND_TEST_{name}", usual)) for name, usual in (("SEED", 1), ("TREES", 12)))
SLICES = "ZEX_NUMBER_OF_CCS"
each_seed = pytest.mark.parametrize("seed", range(SEED, SEED + TREES))


def random_list(chance, usual, odd):
    entries = [chance.choice(odd if chance.random() < 0.15 else usual) for _ in range(chance.randint(1, 4))]
    return ",".join(entries) + chance.choice(["", "", "", "", ","])


def random_intel_tree(chance, root):
    products = chance.choice([["max1550"], ["max1550", "max1100"], list(INTEL), list(INTEL), ["flex170", "b580"]])
    addresses = ["0000:00:02.0", "0000:00:10.0", "0000:18:00.0", "0000:42:00.0", "0000:c1:00.0", "0001:18:00.0"]
    tree = IntelTree(
        root, {address: chance.choice(products) for address in chance.sample(addresses, chance.randint(1, 5))}
    )
    # The driver's memory library aborts on some orders of unlike cards, which no variable changes.
    if tree.listed() is None:
        return random_intel_tree(chance, root / "another")
    if len(tree.cards) > 1 and chance.random() < 0.3:
        chance.choice(sorted(root.glob(chance.choice(["dev/dri/renderD*", "dev/dri/by-path/*"])))).unlink()
    return tree


def random_intel_settings(chance):
    env = {}
    if chance.random() < 0.8:
        env[HIERARCHY] = chance.choice([*HIERARCHIES * 4, "flat", ""])
    if chance.random() < 0.6:
        odd = [
            "-1",
            "0x1",
            "010",
            "1-3",
            " 2",
            "1.",
            "0.0.0",
            "0.0.0.0",
            "1.7.0.0",
            "99",
            "0.1x",
            "x",
            "",
            "x.0",
            "0.x",
        ]
        env[MASK] = random_list(chance, ["0", "1", "2", "3", "5", "0.0", "0.1", "1.0", "1.1"], odd)
    if chance.random() < 0.2:
        env["ZE_ENABLE_PCI_ID_DEVICE_ORDER"] = chance.choice(["1", "1", "0"])
    if chance.random() < 0.4:
        pairs = random_list(
            chance, ["0:1", "0:2", "0:4", "1:2", "1:4", "2:4"], ["0:0", "1", "0:3", "1:8", "x:2", "4:x", ""]
        )
        env[SLICES] = chance.choice([pairs, pairs, pairs, "1", "2", "4", "0", "default"])
    return env


def random_amd_tree(chance, root):
    ids = [0, 0xAB12, 0xAB34 << 48, 0xAB35 << 48, *(chance.getrandbits(64) for _ in range(4))]
    parts = chance.choice([[1], [1], [2], [1, 4]])
    buses = chance.sample(range(1, 256), chance.randint(1, 5))
    tree = AmdTree(root, made_up_agents([(bus, chance.choice(parts), chance.choice(ids)) for bus in buses]))
    if len(tree.gpus) > 1 and chance.random() < 0.3:
        chance.choice(sorted(root.glob("dev/dri/renderD*"))).unlink()
    return tree


def random_amd_settings(chance, tree):
    uuids = [f"GPU-{int(values.get('unique_id', 0)):016x}" for values in tree.gpus]
    usual = [str(number) for number in range(len(uuids))] * 2 + uuids
    odd = ["0x1", "+1", "01", "010", "", " 1", "1 ", "-1", "99", "1-2", "GPU-", "GPU-XX", "gpu", "4294967297"]
    odd += [spell(chance.choice(uuids)) for spell in (str.upper, str.lower, lambda uuid: uuid[:7])]
    env = {}
    for name, odds in {"ROCR": 0.6, "HIP": 0.4, "CUDA": 0.25}.items():
        if chance.random() < odds:
            value = random_list(chance, usual, odd)
            env[f"{name}_VISIBLE_DEVICES"] = chance.choice([value] * 10 + ["", f'"{value}"', f' "{value}" '])
    return env


def part_of(device):
    return int([*device["name"].split("."), -1][1])


def as_hip_lists(devices):
    return [(device["pci"][:-1] + str(max(part_of(device), 0)),) for device in devices]


def assert_intel_lists(tree, devices, listed):
    assert [device["pci"] for device in devices] == [line[0] for line in listed]
    for device, (_, tile, parts, queues) in zip(devices, listed):
        tiles = [part for part in device["sub_devices"] if part["name"].count(".") == 1]
        assert int(parts) == len(tiles)
        assert int(tile) == part_of(device)
        if tree.cards[device["pci"]].startswith("max") and not tiles:
            assert int(queues) == max(len(device["sub_devices"]), 1)


def agrees(check, *arguments):
    try:
        check(*arguments)
    except AssertionError:
        return False
    return True


def assert_predicts_intel(tree, env):
    listed, predicted = tree.listed(**env), tree.predicted(**env)
    if predicted is None or not predicted["hierarchy_known"]:
        # Where the default is unknown, the prediction for one of its two values must hold.
        either = [] if env.get(HIERARCHY) in HIERARCHIES else HIERARCHIES[:2]
        others = [predicted] if predicted is None else []
        others += [tree.predicted(**env | {HIERARCHY: hierarchy}) for hierarchy in either]
    else:
        others = [predicted]
    assert any(
        listed is other if None in (listed, other) else agrees(assert_intel_lists, tree, other["devices"], listed)
        for other in others
    ), (tree.cards, env, listed, predicted and [device["name"] for device in predicted["devices"]])


def planned_and_seen(chance, tree, env, *options):
    """A random rank's share, the devices of it by the exported index, and all that its program lists."""
    ranks = chance.randint(2, 6)
    run = [TILEBIND, "run", "--strict", "--keep-cpus", "--rank", chance.randrange(ranks), "--ranks", ranks, *options]
    result = execute(*run, "--dry-run", "--json", env=tree.env | env, status=None)
    if result.returncode != 0:
        causes = ("leaves no GPU", "hidden by", "kills the program", "cannot be known", "slice", "--gpus-per-rank")
        assert any(cause in result.stderr for cause in causes), result
        return None
    [share] = json_lines(result.stdout)
    seen = tree.listed(before=[*run, "--"], **env)
    assert seen, (env, options, share)
    return share, [seen[int(index)] for index in share["env"]["TILEBIND_DEVICE_INDEX"].split(",")], seen


def random_options(chance, *more):
    return chance.choice([[], [], ["--see", "job"], ["--see", "all"], ["--gpus-per-rank", 2], ["--per", "card"], *more])


@each_seed
def test_intel(seed, tmp_path):
    chance = random.Random(seed)
    tree, bound = random_intel_tree(chance, tmp_path), 0
    for env in [{}, *(random_intel_settings(chance) for _ in range(10))]:
        assert_predicts_intel(tree, env)
        options = random_options(chance, ["--per", "slice"]) if env else []
        if not (outcome := planned_and_seen(chance, tree, env, *options)):
            continue
        share, own, seen = outcome
        assert [line[0] for line in own] == [device["pci"] for device in share["devices"]], (env, share, seen)
        assert "--see" in options or len(seen) == len(own), (env, share, seen)
        assert all(int(line[1]) == part_of(device) or "slice" in options for line, device in zip(own, share["devices"]))
        assert "slice" not in options or own[0][3] in ("2", "4")
        bound += 1
    assert bound


def assert_amd_agrees(chance, tree):
    bound = 0
    for env in [{}, *(random_amd_settings(chance, tree) for _ in range(10))]:
        assert as_hip_lists(tree.predicted(**env)["devices"]) == tree.listed(**env), env
        options = random_options(chance) if env else []
        if not (outcome := planned_and_seen(chance, tree, env, *options)):
            continue
        share, own, seen = outcome
        assert own == as_hip_lists(share["devices"]) and ("--see" in options or len(seen) == len(own)), (env, share)
        bound += 1
    assert bound


@each_seed
def test_amd(seed, tmp_path):
    chance = random.Random(seed)
    assert_amd_agrees(chance, random_amd_tree(chance, tmp_path))


@needs_topologies
@pytest.mark.parametrize("capture", ["kfd-mi210.tar.gz", "kfd-mi308-cpx.tar.gz"])
def test_amd_on_real_machines(capture, tmp_path):
    assert_amd_agrees(random.Random(SEED), AmdTree(tmp_path, captured_agents(TOPOLOGIES / capture)))


def test_hips_device_local_rank_is_the_planned_one_in_each_of_eight_ranks(tmp_path):
    buses = [0xC1, 0xC6, 0x03, 0x43, 0xD1, 0x83, 0x23, 0xDE]
    tree = AmdTree(tmp_path, made_up_agents([(bus, 1, 100 + bus) for bus in buses]))
    show = f"echo $LOCAL_RANK $TILEBIND_DEVICE $({TOOLS / 'on-driver' / 'list_amd'})"
    bind = [TILEBIND, "run", "--see", "by-rank", "--keep-cpus", "--"]
    result = tree.on_driver("sh", "-c", show, before=[*MPIEXEC["mpich"], "-n", 8, *bind])
    ranks = sorted(line.split() for line in result.stdout.splitlines())
    assert [(rank, listed[int(rank)]) for rank, _, *listed in ranks] == [
        (str(rank), f"0000:{sorted(buses)[int(device[3:])]:02x}:00.0") for rank, (_, device, *_) in enumerate(ranks)
    ]
    assert len({device for _, device, *_ in ranks}) == 8


def test_verify_and_the_live_list(tmp_path):
    mixed = {"0000:18:00.0": "flex170", "0000:28:00.0": "max1550", "0000:42:00.0": "b580"}
    intel = IntelTree(tmp_path / "intel", mixed)
    amd = AmdTree(tmp_path / "amd", made_up_agents([(0x83, 2, 7), (0x03, 1, 8)]))
    for tree, env in [(amd, {}), (intel, {}), *((intel, {HIERARCHY: hierarchy}) for hierarchy in HIERARCHIES)]:
        result = tree.on_driver(TILEBIND, "verify", "--json", TILEBIND_SYCL_MODULE="off", **env)
        assert result.returncode == 0, result
        [answer] = json_lines(result.stdout)
        assert not env or answer["live"]["devices"] == answer["predicted"]["devices"]
