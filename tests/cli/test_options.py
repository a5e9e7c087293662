"""The options for real jobs, and plans on nodes that are short of something."""

import pytest
from support import (
    MASK,
    TOPOLOGIES,
    ask,
    column,
    needs_topologies,
    numbers,
    plan,
    refusal,
    sampled,
    tilebind,
    visible,
    write_node,
)

CUDA, ROCR, HIP = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"


def notes(node, *options, env=None):
    return "\n".join(ask("plan", "--node", node, *options, env=env)["notes"])


def cpus_of(shares):
    return [numbers(share["cpus"]) for share in shares]


@needs_topologies
@pytest.mark.parametrize("options", [["-n", 19], ["-n", 36, "--cores-per-rank", 1]], ids=str)
def test_the_other_socket_comes_before_a_shared_core(options):
    cpus = [cpu for own in cpus_of(plan(TOPOLOGIES / "cts1-pascal.xml", *options)) for cpu in own]
    assert sorted(cpus) == list(range(options[1]))


@pytest.mark.parametrize("ranks", [2, 5, 12])
def test_a_scarce_socket_starves_no_rank(ranks):
    narrow, wider = (cpus_of(plan("aurora", "-n", ranks, "--cpus", cpus)) for cpus in ("1-51", "1-51,53"))
    assert min(map(len, wider)) >= min(map(len, narrow)) > 1


def test_idle_parts_are_noted_with_the_option_that_uses_them():
    assert "4 of 8 GPUs and 28 of 56 cores idle; --fill" in notes("frontier", "-n", 4)
    assert notes("polaris", "-n", 1) == ""
    assert (
        notes("aurora", "-n", 12)
        == notes("frontier", "-n", 4, "--fill")
        == notes("polaris", "--cores-per-rank", 1)
        == ""
    )


@needs_topologies
@pytest.mark.parametrize("capture", ["epyc-corona.xml", "turin-4gpu-nvml.xml"])
def test_idle_cores_get_no_note_while_every_gpu_is_in_use(capture):
    assert "idle" not in notes(TOPOLOGIES / capture, "-n", 4)


def test_bundles_overlap_no_more_than_they_must():
    first, second = (
        set(names.split(",")) for names in column(plan("aurora", "-n", 2, "--gpus-per-rank", 8), "devices")
    )
    assert (len(first), len(second), len(first | second)) == (8, 8, 12)
    assert "--gpus-per-rank 6 shares none" in notes("aurora", "-n", 2, "--gpus-per-rank", 8)


def test_a_few_cores_lie_beside_all_of_a_ranks_gpus():
    assert column(plan("aurora", "-n", 1, "--gpus-per-rank", "all", "--cores-per-rank", 29), "cpus") == ["1-15,53-66"]


def test_faults_of_the_node_are_noted(tmp_path):
    assert "no driver runs gpu1" in notes(
        write_node(tmp_path, [{"vendor": "nvidia"}, {"vendor": "nvidia", "access": "no_driver"}])
    )
    assert "no CPU is local to gpu0" in notes(write_node(tmp_path, [{"vendor": "nvidia", "has_local_cpus": False}]))


def test_the_table_takes_ppn_and_shows_unequal_thread_counts():
    assert plan("aurora", "--ppn", 12) == plan("aurora", "-n", 12)
    table = tilebind("plan", "--node", "aurora", "-n", 4, "--fill").stdout
    assert "ranks 0,2: 26 threads" in table and "ranks 1,3: 25 threads" in table


def test_ranks_are_alike_in_their_kinds_of_core(tmp_path):
    cores = [{"threads": ["0-3"]}, {"threads": ["4-11"], "kind": "efficiency"}]
    fields = {"cores": cores, "allowed_cpus": "0-11", "memories": [{"id": 0, "cpus": "0-11"}]}
    node = write_node(tmp_path, [{"vendor": "nvidia", "cpus": "0-11"}] * 2, **fields)
    assert column(plan(node), "cpus") == ["0-1,4-7", "2-3,8-11"]
    assert column(plan(node, "--cores-per-rank", 3), "cpus") == ["0-1,4", "2-3,5"]
    assert "as many of each kind" in notes(node) and "some will be slower" in notes(node, "-n", 10)


@pytest.mark.parametrize(
    ("node", "ranks"), [("polaris", 4), ("frontier", 8), ("frontier", 3), ("aurora", 12), ("aurora", 5)]
)
def test_by_rank_puts_each_ranks_device_at_its_number(node, ranks):
    shares = plan(node, "-n", ranks, "--see", "by-rank")
    assert [visible(node, share["env"])[share["rank"]] for share in shares] == column(shares, "devices")
    assert column(shares, "LOCAL_RANK") == [str(rank) for rank in range(ranks)]


def test_by_rank_numbers_the_ranks_to_fit_level_zero(tmp_path):
    cards = [{"vendor": "intel", "device_id": 0x56C0, "cpus": cpus} for cpus in ("2-3", "0-1")]
    shares = plan(write_node(tmp_path, cards), "--see", "by-rank")
    assert (column(shares, "devices"), column(shares, "cpus")) == (["gpu0", "gpu1"], ["2-3", "0-1"])


def test_numbered_masks(tmp_path):
    node = write_node(tmp_path, [{"vendor": "nvidia", "uuid": f"GPU-a{index}"} for index in range(2)])
    assert column(plan(node, "--masks", "numbers"), CUDA) == ["0", "1"]
    assert plan("frontier", "--masks", "numbers")[0]["env"].items() >= {ROCR: "4", HIP: "0"}.items()


def test_a_mask_that_needs_no_change_stays_as_written():
    for share in plan("polaris", "--see", "job", env={CUDA: "3,1"}):
        assert share["env"][CUDA] == "3,1"
        assert (
            visible("polaris", share["env"])[int(share["env"]["TILEBIND_DEVICE_INDEX"])]
            == column([share], "devices")[0]
        )
    [share, _] = plan("frontier", "-n", 2, env={HIP: "5"})
    assert share["env"][HIP] == "5" and ROCR not in share["env"]


@needs_topologies
def test_fill_uses_all_gpus_and_cores_of_every_capture():
    planned = 0
    for capture in sampled(sorted(TOPOLOGIES.glob("*.xml"))):
        if capture.name == "nvidiaDGX2.xml":  # In a later hwloc's format.
            continue
        devices, node = ask("ls", "--node", capture)["devices"], ask("snapshot", "--node", capture)
        local = {device["name"]: set(numbers(device["local_cpus"])) for device in devices}
        for ranks in {max(1, len(devices) // 2), len(devices) + 1, max(1, 2 * len(devices))}:
            shares = plan(capture, "-n", ranks, "--fill", "--smt")
            assert {device["name"] for share in shares for device in share["devices"]} == set(local)
            if "share a core" not in notes(capture, "-n", ranks, "--fill"):
                assert sorted(cpu for own in cpus_of(shares) for cpu in own) == numbers(node["allowed_cpus"])
            if devices and "too few" not in notes(capture, "-n", ranks):
                assert all(local[share["devices"][0]["name"]] & set(numbers(share["cpus"])) for share in shares)
            planned += 1
    assert planned > 0


def test_fill_keeps_a_cards_tiles_together():
    assert column(plan("stampede3", "-n", 3, "--fill", "--gpus", "gpu0,gpu1"), "devices") == [
        "gpu0.0",
        "gpu0.1",
        "gpu1.0,gpu1.1",
    ]


def test_round_robin():
    assert column(plan("polaris", "-n", 8, "--order", "round-robin"), CUDA) == list("32103210")


def test_cpu_only_ranks_see_no_gpu_and_the_others_divide_the_rest():
    shares = plan("aurora", "-n", 14, "--cpu-only", "0,13", "--cpu-only-cores", 3)
    assert [(column([share], "TILEBIND_DEVICE"), visible("aurora", share["env"])) for share in shares[::13]] == [
        (["none"], [])
    ] * 2
    assert column(shares[1:13], "cpus") == column(plan("aurora"), "cpus")
    assert sorted(column(shares[::13], "cpus")) == ["101-103", "49-51"]
    assert len(plan("polaris", "--cpu-only", 4)) == 5


def test_threads_overrule_other_places():
    [share, *_] = plan("polaris", "--threads", "close", "--smt", "--cores-per-rank", 2, env={"KMP_AFFINITY": "scatter"})
    assert share["env"].items() >= {"OMP_PLACES": "{0},{32},{1},{33}", "OMP_PROC_BIND": "close"}.items()
    assert share["unset"] == ["KMP_AFFINITY"]


@pytest.mark.parametrize(
    ("value", "kept"), [("208", False), ("104", False), ("102", False), ("4", True), ("16", True), ("24", True)]
)
def test_a_whole_nodes_thread_count_gives_way(value, kept):
    env = {"OMP_NUM_THREADS": value}
    assert plan("aurora", env=env)[0]["env"].get("OMP_NUM_THREADS") == (None if kept else "8")
    assert ("more than a rank's 8 CPUs" in notes("aurora", env=env)) == (value == "24")


@pytest.mark.parametrize(
    ("name", "value", "dropped"),
    [
        ("GOMP_CPU_AFFINITY", "0", True),
        ("GOMP_CPU_AFFINITY", "1 2", False),
        ("OMP_PLACES", "{0:4}:2:4", True),
        ("OMP_PLACES", "cores(4)", False),
        ("KMP_AFFINITY", "explicit,proclist=[0,1]", True),
        ("KMP_AFFINITY", "norespect,compact", True),
        ("KMP_AFFINITY", "granularity=fine,compact,1,0", False),
    ],
)
def test_places_outside_the_share_are_dropped(name, value, dropped):
    made = ask("plan", "--node", "aurora", "-n", 1, "--gpus", "gpu0.0", "--cpus", "1-2", env={name: value})
    assert (made["ranks"][0]["unset"], len(made["notes"])) == (([name], 1) if dropped else ([], 0))


def test_inherited_oneccl_workers_keep_their_cores():
    assert not {4, 53} & {cpu for own in cpus_of(plan("aurora", env={"CCL_WORKER_AFFINITY": "4,157"})) for cpu in own}
    assert plan("aurora", env={"CCL_WORKER_AFFINITY": "auto"}) == plan("aurora")


def test_another_vendors_mask_is_said_to_be_ignored():
    assert f"{CUDA}='0' is ignored" in notes("aurora", env={CUDA: "0"})
    assert "ignored" not in notes("aurora", env={CUDA: "0", MASK: "0"}) + notes("frontier", env={CUDA: "0"})


@pytest.mark.parametrize(
    ("arguments", "way_out"),
    [
        ("--fill --cores-per-rank 2", "--cores-per-rank"),
        ("--fill --gpus-per-rank 2", "--gpus-per-rank"),
        ("--threads close --keep-cpus", "drop one"),
        ("--threads tight", "none, close, spread"),
        ("--threads 4", "use --num-threads 4"),
        ("--cpu-only-cores 2", "--cpu-only LIST"),
        ("-n 4 --cpu-only 4", "from 0 to 3"),
        ("-n 4 --cpu-only 0-2 --cpu-only-cores 11", "ask for fewer"),
        ("-n 5 --cpu-only 4 --cores-per-rank 8", "hold 7 cores"),
        ("-n 5 --see by-rank", "--see job"),
        ("-n 4 --see by-rank --cpu-only 0", "last"),
        ("--see by-rank --gpus-per-rank 2", "--see job"),
        ("--part any", "--part I/N"),
        ("--part any/0", "from 1"),
        ("--wait soon", "as in 10"),
        ("--wait nan", "as in 10"),
        ("--grant node", "auto, job, rank"),
        ("--for slurm --see job", "--for shell"),
        ("--for slurm -n 1 --gpus-per-rank 1", "one task"),
        ("--share-cores --threads close", "drop one"),
        ("--for pals --threads close", "--for shell"),
    ],
)
def test_what_cannot_be_met_is_refused_with_the_way_out(arguments, way_out):
    assert way_out in refusal("plan", "--node", "polaris", *arguments.split())
