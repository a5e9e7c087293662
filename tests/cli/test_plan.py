"""Real sites' recipes, public bug reports, and the request's options."""

from collections import Counter

import pytest
from support import HIERARCHIES, HIERARCHY, MASK, SELECTOR, ask, column, numbers, plan, refusal, visible, write_node

TILES = [f"gpu{card}.{tile}" for card in range(6) for tile in range(2)]
FRONTIER_CPUS = [f"{first}-{first + 6}" for first in range(1, 64, 8)]


def test_a_rank_per_tile_on_aurora():
    shares = plan("aurora", "-n", 12, env={HIERARCHY: "COMPOSITE"})
    assert column(shares, MASK) == [name[3:] for name in TILES]
    assert column(shares, "cpus") == [f"{first}-{first + 7}" for first in [*range(1, 42, 8), *range(53, 94, 8)]]
    assert column(shares, "memory") == ["0"] * 6 + ["1"] * 6
    assert shares[7]["devices"] == [{"name": "gpu3.1", "pci": "0001:18:00.0"}]
    assert (shares[7]["env"]["ZE_ENABLE_PCI_ID_DEVICE_ORDER"], shares[7]["threads"]) == ("1", 8)


def test_a_rank_per_card_on_aurora():
    shares = plan("aurora", "-n", 6, "--per", "card", "--cores-per-rank", 16)
    assert column(shares, MASK) == list("012345") and column(shares, HIERARCHY) == ["COMPOSITE"] * 6
    assert column(shares, "cpus") == ["1-16", "17-32", "33-48", "53-68", "69-84", "85-100"]


def test_frontier_in_both_orders():
    by_cpu, by_device = plan("frontier", "-n", 8), plan("frontier", "-n", 8, "--order", "device")
    assert column(by_cpu, "cpus") == FRONTIER_CPUS and column(by_cpu, "ROCR_VISIBLE_DEVICES") == list("45236701")
    assert column(by_device, "cpus") == [FRONTIER_CPUS[i] for i in (6, 7, 2, 3, 0, 1, 4, 5)]
    assert column(by_device, "ROCR_VISIBLE_DEVICES") == list("01234567")


def test_polaris_is_reversed():
    shares = plan("polaris", "-n", 4)
    assert column(shares, "CUDA_VISIBLE_DEVICES") == list("3210")
    assert column(shares, "cpus") == ["0-7", "8-15", "16-23", "24-31"]


def test_pytorch_with_oneccl_workers():
    shares = plan("aurora", "-n", 12, "--see", "all", "--cpus", "4-27,56-79", "--ccl-cpus", "42-47,94-99")
    assert column(shares, "cpus") == [f"{first}-{first + 3}" for first in [*range(4, 25, 4), *range(56, 77, 4)]]
    assert column(shares, MASK) == [None] * 12 and column(shares, HIERARCHY) == ["FLAT"] * 12
    assert column(shares, "TILEBIND_DEVICE_INDEX") == [str(rank) for rank in range(12)]
    assert set(column(shares, "CCL_WORKER_AFFINITY")) == {"42,43,44,45,46,47,94,95,96,97,98,99"}


def test_workers_come_out_of_the_ranks_shares():
    shares = plan("frontier", "--ccl-workers", 2)
    assert (shares[1]["cpus"], shares[1]["ccl_cpus"], shares[1]["env"]["CCL_WORKER_COUNT"]) == ("9-13", "14-15", "2")


def test_48_slices():
    shares = plan("aurora", "-n", 48, "--per", "slice", "--cores-per-rank", 1, "--see", "all")
    assert column(shares, "devices") == [f"{tile}.{part}" for tile in TILES for part in range(4)]
    assert column(shares, "TILEBIND_DEVICE_INDEX") == [str(rank // 4) for rank in range(48)]
    assert shares[0]["env"]["ZEX_NUMBER_OF_CCS"] == "0:4,1:4,2:4,3:4,4:4,5:4"
    own = plan("aurora", "-n", 24, "--per", "slice")[23]["env"]
    [tile] = ask("ls", "--node", "aurora", env=own)["devices"]
    assert [part["name"] for part in tile["sub_devices"]] == ["gpu5.1.0", "gpu5.1.1"]


@pytest.mark.parametrize(
    ("policy", "nodes"), [("hbm", ["2", "3"]), ("prefer-hbm", ["2", "3"]), ("local", ["0", "1"]), ("none", [None] * 2)]
)
def test_a_socket_each_with_its_memory(policy, nodes):
    shares = plan("aurora", "-n", 2, "--mem", policy)
    assert column(shares, "cpus") == ["1-51", "53-103"] and column(shares, "memory") == nodes


def test_jobs_that_share_a_tile_get_different_slices():
    jobs = [column(plan("aurora", "-n", 2, "--per", "slice", "--part", f"{job}/24"), "devices") for job in range(3)]
    assert jobs == [["gpu0.0.0", "gpu0.0.1"], ["gpu0.0.2", "gpu0.0.3"], ["gpu0.1.0", "gpu0.1.1"]]


def test_twelve_jobs_share_a_node():
    jobs = [plan("aurora", "-n", 4, "--part", f"{job}/12", "--cores-per-rank", 1) for job in range(12)]
    assert [set(column(job, "devices")) for job in jobs] == [{tile} for tile in TILES]
    assert column(jobs[0], "cpus") == list("1234") and column(jobs[11], "cpus") == ["93", "94", "95", "96"]
    assert len({plan("aurora", "-n", 1, "--part", f"{job}/12")[0]["nic"] for job in range(12)}) == 8


@pytest.mark.parametrize("ranks", [8, 12, 24, 96])
def test_nics_are_near_and_evenly_loaded(ranks):
    shares = plan("aurora", "-n", ranks)
    loads = Counter(column(shares, "nic"))
    assert len(loads) == 8 and max(loads.values()) - min(loads.values()) <= 1
    for share in shares:
        number = share["nic"][3:]
        assert int(number) // 4 == int(share["memory"])
        mapping = dict(entry.split(":") for entry in share["env"]["MPICH_OFI_NIC_MAPPING"].split(";"))
        assert share["rank"] in numbers(mapping[number])


def test_the_users_own_variables_stand():
    env = plan("aurora", env={"OMP_NUM_THREADS": "3", "MPICH_OFI_NIC_POLICY": "GPU"})[0]["env"]
    assert not {"OMP_NUM_THREADS", "MPICH_OFI_NIC_POLICY", "FI_CXI_DEVICE_NAME"} & env.keys()
    assert "FI_CXI_DEVICE_NAME" not in plan("aurora", env={"CRAY_MPICH_VERSION": "8"})[0]["env"]
    assert plan("aurora", "--nic", "none")[0]["nic"] is None


def test_linked_devices_stay_together(tmp_path):
    links = [{"from": "gpu0", "to": "gpu2", "bandwidth": 50}, {"from": "gpu1", "to": "gpu3", "bandwidth": 50}]
    node = write_node(tmp_path, [{"vendor": "nvidia"}] * 4, links=links)
    assert column(plan(node, "--gpus-per-rank", 2), "devices") == ["gpu0,gpu2", "gpu1,gpu3"]
    shares = plan("aurora", "-n", 2, "--gpus-per-rank", 4)
    assert column(shares, "devices") == [",".join(TILES[:4]), ",".join(TILES[6:10])]


def test_options_for_cpus():
    assert plan("aurora", "-n", 12, "--smt")[0]["cpus"] == "1-8,105-112"
    assert plan("aurora", "-n", 12, "--reserve", "105")[0]["cpus"] == "2-9"
    assert column(plan("aurora", "-n", 2, "--cpus", "53-56"), "devices") == ["gpu3.0", "gpu4.0"]
    assert plan("frontier", "-n", 1, "--gpus-per-rank", 1, "--cores-per-rank", 14)[0]["cpus"] == "49-55,57-63"
    assert "OMP_NUM_THREADS" not in plan("aurora", "--keep-cpus")[0]["env"]


def test_gpus_by_any_name_in_the_listed_order():
    shares = plan("aurora", "--gpus", "0001:6c:00.0, level_zero:gpu:1,ze2.0", "--order", "device")
    assert column(shares, "devices") == ["gpu5.0", "gpu5.1", "gpu0.1", "gpu2.0"]
    assert column(plan("aurora", "--gpus", "GPU1-gpu2"), "devices") == TILES[2:6]


def test_an_inherited_mask_and_selector_are_a_grant():
    inherited = {MASK: "4,5,6,7", SELECTOR: "level_zero:1,2;opencl:cpu"}
    shares = plan("aurora", env=inherited)
    assert column(shares, "devices") == ["gpu2.1", "gpu3.0"]
    assert visible("aurora", inherited | shares[1]["env"], "--opencl", "cpu") == ["gpu3.0", "cpu0"]
    inherited = {"ROCR_VISIBLE_DEVICES": "2,3,4", "HIP_VISIBLE_DEVICES": "1,2"}
    assert [visible("frontier", inherited | share["env"]) for share in plan("frontier", env=inherited)] == [
        ["gpu4"],
        ["gpu3"],
    ]


def test_a_mask_that_skips_the_first_card(tmp_path):
    [share, _] = plan(write_node(tmp_path, [{"vendor": "intel", "device_id": 0x56C0}] * 2), "-n", 2, env={MASK: "1"})
    assert share["env"].items() >= {MASK: "1", "TILEBIND_DEVICE": "gpu1", "TILEBIND_DEVICE_INDEX": "0"}.items()


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
def test_rank_r_gets_tile_r_or_card_r(hierarchy):
    inherited = {HIERARCHY: hierarchy}
    assert [visible("aurora", share["env"]) for share in plan("aurora", "-n", 12, env=inherited)] == [
        [tile] for tile in TILES
    ]
    cards = plan("aurora", "-n", 6, "--per", "card", env=inherited)
    assert [visible("aurora", share["env"]) for share in cards] == [[f"gpu{card}"] for card in range(6)]


def test_locality_overlaps_and_shares_do_not():
    devices = ask("ls", "--node", "aurora")["devices"]
    assert [device["name"] for device in devices] == TILES
    assert [device["local_cpus"] for device in devices] == ["0-51,104-155"] * 6 + ["52-103,156-207"] * 6
    cpus = [cpu for share in plan("aurora") for cpu in numbers(share["cpus"])]
    assert len(cpus) == len(set(cpus)) == 96


def test_a_cgroup_with_one_gpu(tmp_path):
    cards = [{"vendor": "nvidia", "access": "open" if index == 2 else "denied"} for index in range(4)]
    made = ask("plan", "--node", write_node(tmp_path, cards), "-n", 4)
    assert (
        column(made["ranks"], "devices") == ["gpu2"] * 4 and column(made["ranks"], "CUDA_VISIBLE_DEVICES") == ["0"] * 4
    )
    assert "unreachable" in made["notes"][0] and "--gpu-bind=none" in made["notes"][0]


def test_unlike_cards_are_named_by_uuid_or_pinned_order(tmp_path):
    cards = [{"vendor": "nvidia", "device_id": 1}, {"vendor": "nvidia", "device_id": 2}]
    node = write_node(tmp_path, cards)
    assert column(plan(node), "CUDA_DEVICE_ORDER") == ["PCI_BUS_ID"] * 2
    assert ask("ls", "--node", node)["order_known"] is False
    assert "CUDA_DEVICE_ORDER=PCI_BUS_ID" in refusal("plan", "--node", node, env={"CUDA_VISIBLE_DEVICES": "0"})
    node = write_node(tmp_path, [{**card, "uuid": f"GPU-a{card['device_id']}"} for card in cards])
    assert column(plan(node, "--masks", "uuids"), "CUDA_VISIBLE_DEVICES") == ["GPU-a1", "GPU-a2"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("-n 0", "'0'"),
        ("-n twelve", "'twelve'"),
        ("--per socket", "tile, card, slice"),
        ("--gpus gpu6", "gpu5.1"),
        ("--gpus 0.1", "write gpu0.1"),
        ("--gpus-per-rank 13", "13"),
        ("--cpus 8-1", "write 1-8"),
        ("--cpus 1-8:9-16", "1-8:9-16"),
        ("--cpus 300", "0-207"),
        ("--cpus 0", "1-51"),
        ("--reserve 0-207", "reserve fewer"),
        ("-n 12 --cores-per-rank 9", "hold 8 cores"),
        ("-n 96 --ccl-workers 1", "--ccl-workers 1"),
        ("--ccl-cpus 1-3", "1-3"),
        ("--keep-cpus --smt", "--keep-cpus"),
        ("--slices 4", "--per slice"),
        ("--part 12/12", "0 to 11"),
        ("--for lsf", "slurm, pals"),
        ("--colour", "--colour"),
    ],
)
def test_a_bad_request_is_refused_with_its_value_or_the_way_out(arguments, named):
    assert named in refusal("plan", "--node", "aurora", *arguments.split())


def test_what_the_node_or_the_grant_lacks_is_refused():
    assert "prefer-hbm" in refusal("plan", "--node", "polaris", "--mem", "hbm")
    assert "Max-series" in refusal("plan", "--node", "polaris", "--per", "slice")
    assert MASK in refusal("plan", "--node", "aurora", "--gpus", "gpu3", env={MASK: "0,1"})
    assert "alps, aurora, " in refusal("plan", "--node", "aurroa")


def test_values_as_people_type_them():
    typed = ask("PLAN", "--Node", "Aurora", "--PER", "Card", "--cpus", " 1 - 8, 53-60,", "--gpus-per-rank", "ALL")
    assert typed == ask("plan", "--node", "aurora", "--per", "card", "--cpus", "1-8,53-60", "--gpus-per-rank", "all")


@pytest.mark.parametrize(
    ("ranks", "note"),
    [
        (12, "12 of 24 slices idle; --per tile gives each rank a whole tile"),
        (30, "18 of 48 slices idle; 48 ranks would use them all"),
        (24, None),
    ],
)
def test_idle_slices_get_a_note(ranks, note):
    notes = ask("plan", "--node", "aurora", "-n", ranks, "--per", "slice")["notes"]
    assert notes == ([f"the plan leaves {note}"] if note else [])
