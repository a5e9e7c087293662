"""The default divides, and guesses nothing: the rules that one process can show."""

import pytest
from support import (
    HIERARCHY,
    SELECTOR,
    TILEBIND,
    ask,
    column,
    execute,
    numbers,
    plan,
    refusal,
    standing_back,
    tilebind,
    write_node,
)

CUDA, ROCR, HIP = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"
A100 = {"vendor": "nvidia", "device_id": 0x20B0}
DISPLAY = {"vendor": "nvidia", "device_id": 0x1FB0}
FLEX = {"vendor": "intel", "device_id": 0x56C0}
TWO_SOCKETS = {
    "cores": [{"socket": 0, "threads": ["0-1"]}, {"socket": 1, "threads": ["2-3"]}],
    "memories": [{"id": 0, "cpus": "0-1"}, {"id": 1, "cpus": "2-3"}],
    "allowed_memory": "0-1",
}


def share(node, *words, env=None):
    return ask("run", "--node", node, "--dry-run", *words, env=env)


def sizes(shares):
    return [len(numbers(one["cpus"])) for one in shares]


def foreign_variables(one):
    return {name: value for name, value in one["env"].items() if not name.startswith("TILEBIND_")}


@pytest.mark.parametrize("node", ["aurora", "frontier", "dgx-h100", "gb200"])
@pytest.mark.parametrize("options", [[], ["--fill"]], ids=str)
def test_a_nodes_only_rank_keeps_all_that_it_has(node, options):
    own = share(node, *options)
    assert own["keep_cpus"] and foreign_variables(own) == {}
    assert len(own["devices"]) == len(ask("ls", "--node", node)["devices"])


def test_the_only_rank_keeps_the_cpus_of_a_socket_without_a_gpu(tmp_path):
    node = write_node(tmp_path, [A100 | {"cpus": "0-1"}], **TWO_SOCKETS)
    assert column(plan(node, "-n", 1), "cpus") == ["0-3"]


def test_options_narrow_the_only_rank():
    assert column([share("polaris", "--gpus-per-rank", 1)], CUDA) == ["0"]
    assert column([share("polaris", "--gpus", "gpu1,gpu2")], CUDA) == ["1,2"]
    assert len(share("polaris", "--part", "any")["devices"]) == 1


@pytest.mark.parametrize("program", [["vllm", "serve", "M", "-tp", "2"], ["./serve.sh"]], ids=str)
def test_the_only_rank_of_a_part_gets_all_its_gpus(program):
    result = tilebind("run", "--node", "dgx-h100", "--dry-run", "--part", "1/4", "--", *program)
    assert f"{CUDA}=2,3" in result.stdout and result.stderr == ""


def test_a_program_that_pins_itself_keeps_its_cpus():
    line = ["--part", "0/2", "--fill", "--", "vllm", "serve", "M", "-tp", 4]
    own = share("dgx-h100", *line, "--numa-bind", env={"TILEBIND_OPTIONS": "--reserve 0"})
    assert own["keep_cpus"] and own["env"][CUDA] == "0,1,2,3" and not share("dgx-h100", *line)["keep_cpus"]


@pytest.mark.parametrize("lead", [[], ["env", "A=1"], ["timeout", 60], ["bash", "-c"]], ids=str)
def test_torchrun_in_the_line_gets_a_note_and_no_change(lead):
    line = ["torchrun --nproc-per-node 4 t.py"] if "-c" in lead else ["torchrun", "--nproc-per-node", 4, "t.py"]
    run = ["run", "--node", "polaris", "--dry-run", "--", *lead, *line]
    assert tilebind(*run).stderr.count("PYTHON_EXEC=tilebind-python") == 1
    assert tilebind(*run, env={"PYTHON_EXEC": "tilebind-python"}).stderr == ""
    assert foreign_variables(share("polaris", "--", *lead, *line)) == {}


def test_the_way_that_a_program_is_started_changes_nothing(tmp_path):
    (tmp_path / "x.py").write_text("import joblib\n")
    (tmp_path / "x").write_text("#!/usr/bin/python3\nimport joblib\n")
    (tmp_path / "wrapper.sh").write_text("#!/bin/sh\nexec python x.py\n")
    lines = [["python", "x.py"], ["python", "-m", "x"], ["./x"], ["./wrapper.sh"], ["./app", "namelist.py"], ["./app"]]
    rank = ["run", "--node", "polaris", "--dry-run", "--json", "--rank", 1, "-n", 4, "--"]
    assert len({tilebind(*rank, *line, cwd=tmp_path).stdout for line in lines}) == 1


def test_a_job_that_uses_every_gpu_gets_their_whole_sockets():
    shares = plan("dgx-a100", "-n", 8)
    assert sizes(shares) == [16] * 8 and len({cpu for one in shares for cpu in numbers(one["cpus"])}) == 128
    assert column(shares, "devices") == [f"gpu{card}" for card in (2, 3, 0, 1, 6, 7, 4, 5)]
    assert sizes(plan("dgx-a100", "-n", 4)) == [16] * 4


def test_no_rank_comes_to_span_numa_nodes_where_cray_mpich_would_refuse_that():
    assert sizes(plan("polaris", "-n", 6)) == [5] * 6
    assert sizes(plan("polaris", "-n", 6, env={"MPICH_OFI_NIC_POLICY": "NUMA"})) == [4] * 6


@pytest.mark.parametrize(
    ("ranks", "count", "cpus", "written", "has_note"),
    [
        (4, 8, 8, None, False),
        (4, 12, 12, None, False),
        (4, 16, 16, None, False),
        (4, 24, 8, None, True),
        (4, 32, 8, "8", False),
        (4, 64, 8, "8", False),
        (2, 24, 24, None, False),
        (2, "24,2", 24, None, False),
        (1, 64, 64, None, False),
    ],
)
def test_an_inherited_thread_count(ranks, count, cpus, written, has_note):
    env = {"OMP_NUM_THREADS": count}
    shares = plan("polaris", "-n", ranks, env=env)
    assert sizes(shares) == [cpus] * ranks and column(shares, "OMP_NUM_THREADS") == [written] * ranks
    assert len({cpu for one in shares for cpu in numbers(one["cpus"])}) == ranks * cpus
    assert ("take turns" in tilebind("plan", "--node", "polaris", "-n", ranks, env=env).stderr) == has_note


def test_ranks_with_unlike_counts_grow_apart():
    counts = (20, 30)
    grown = [share("polaris", "--rank", rank, "-n", 2, env={"OMP_NUM_THREADS": counts[rank]}) for rank in (0, 1)]
    assert sizes(grown) == [20, 30] and not set(numbers(grown[0]["cpus"])) & set(numbers(grown[1]["cpus"]))


def test_every_pools_whole_count_is_lowered_and_none_is_added():
    [own, *_] = plan("polaris", env={"OMP_NUM_THREADS": 64, "MKL_NUM_THREADS": 64, "NUMEXPR_MAX_THREADS": 64})
    assert {name: value for name, value in own["env"].items() if "THREADS" in name} == {
        "OMP_NUM_THREADS": "8",
        "MKL_NUM_THREADS": "8",
    }
    assert (own["threads"], own["threads_by"]) == (8, "lowered")


def test_the_audit_knows_every_pools_variable():
    line = "MKL_NUM_THREADS=64 mpiexec.mpich -n 4 -bind-to numa ./app"
    findings = ask("audit", "--node", "polaris", "--command", line, status=1)["findings"]
    assert ["MKL_NUM_THREADS" in one["fix"] for one in findings if one["kind"] == "too_many_threads"] == [True]


def test_shared_cores_are_the_local_ones_with_every_thread():
    assert column(plan("aurora", "--share-cores"), "cpus") == ["1-51,105-155"] * 6 + ["53-103,157-207"] * 6
    assert column(plan("aurora", "--share-cores", "--num-threads", "share"), "threads") == [8] * 12
    assert (
        ask("audit", "--node", "aurora", "--command", "mpiexec.mpich -n 12 tilebind run --share-cores -- ./app")[
            "findings"
        ]
        == []
    )


@pytest.mark.parametrize("options", [[], ["--fill"]], ids=str)
def test_under_composite_ranks_get_whole_cards_while_there_are_enough(options):
    env = {HIERARCHY: "COMPOSITE"}
    assert column(plan("aurora", "-n", 6, *options, env=env), "devices") == [f"gpu{card}" for card in range(6)]
    assert column(plan("aurora", "-n", 12, *options, env=env), "devices")[:2] == ["gpu0.0", "gpu0.1"]


@pytest.mark.parametrize(
    "sizes_of", [{}, {"memory_bytes": (80 << 30, 4 << 30)}, {"aperture_bytes": (1 << 37, 1 << 28)}], ids=str
)
@pytest.mark.parametrize("each", [1, 2])
def test_a_weak_card_is_not_used_while_a_strong_one_idles(sizes_of, each, tmp_path):
    strong, weak = ({key: pair[side] for key, pair in sizes_of.items()} for side in (0, 1))
    node = write_node(tmp_path, [*[A100 | strong] * 3, DISPLAY | weak, A100 | strong])
    used = ",".join(column(plan(node, "-n", 4 // each, "--gpus-per-rank", each), "devices"))
    assert sorted(used.split(",")) == ["gpu0", "gpu1", "gpu2", "gpu4"]


def test_a_rare_card_with_more_memory_is_the_strong_one(tmp_path):
    node = write_node(tmp_path, [*[DISPLAY | {"aperture_bytes": 1 << 28}] * 2, A100 | {"aperture_bytes": 1 << 37}])
    assert "gpu2" in column(plan(node, "-n", 2), "devices")


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_job_uses_the_one_vendor_that_has_a_mask(ranks, tmp_path):
    node = write_node(tmp_path, [FLEX, A100, A100])
    assert set(column(plan(node, "-n", ranks, env={CUDA: "0,1"}), "devices")) == {"gpu1", "gpu2"}


def test_masks_hold_numbers_unless_they_arrived_with_uuids(tmp_path):
    node = write_node(tmp_path, [A100 | {"uuid": f"GPU-a{card}"} for card in range(2)])
    assert column(plan(node), CUDA) == ["0", "1"]
    assert column(plan(node, env={CUDA: "GPU-a0,GPU-a1"}), CUDA) == ["GPU-a0", "GPU-a1"]
    assert column(plan(node, "--masks", "uuids"), CUDA) == ["GPU-a0", "GPU-a1"]


def test_hips_mask_stands_only_beside_a_new_one_of_rocrs():
    assert column(plan("frontier", "-n", 2, "--fill"), HIP) == ["0,1,2,3"] * 2
    assert column(plan("frontier", env={ROCR: "0,1"}), HIP) == [None] * 2
    assert column(plan("frontier", env={ROCR: "0,1", CUDA: "0,1"}), HIP) == [None] * 2


@pytest.mark.parametrize(
    ("cards", "env"),
    [
        ([A100, DISPLAY], {CUDA: "0"}),
        ([FLEX], {SELECTOR: "opencl:gpu"}),
        ([A100], {CUDA: ""}),
        ([FLEX], {SELECTOR: "::"}),
    ],
    ids=str,
)
def test_masks_that_make_no_sense_stay_as_they_were(cards, env, tmp_path):
    node = write_node(tmp_path, cards)
    standing_back("--node", node, "--", "true", env=env)
    assert tilebind("run", "--node", node, "--", "env", env=env).stdout == execute("env", env=env).stdout
    standing_back("--node", node, "--num-threads", "keep", "--", "true", env=env)
    for typed in ("--strict", "--fill"):
        refusal("run", "--node", node, typed, "--", "true", env=env, status=125)


def test_a_default_node_that_is_another_machine_binds_nothing():
    ranks = {"MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 2}
    assert "another machine" in standing_back("true", env=ranks | {"TILEBIND_NODE": "aurora"})
    assert "another machine" in refusal("run", "--node", "aurora", "true", env=ranks, status=125)


@pytest.mark.parametrize(
    ("options", "env"), [(["--off"], {}), (["--fill", "--mps"], {"TILEBIND_OPTIONS": "--off"})], ids=str
)
def test_off_changes_nothing_and_says_nothing(options, env):
    env = env | {"MPI_LOCALRANKID": 1, "MPI_LOCALNRANKS": 2}
    show = ["sh", "-c", "env; grep Cpus_allowed /proc/self/status"]
    result = tilebind("run", "--node", "pvc:1x2", *options, "--", *show, env=env)
    assert (result.stdout, result.stderr) == (execute(*show, env=env).stdout, "")


@pytest.mark.parametrize(
    ("node", "program", "env"),
    [
        ("aurora", ["./app"], {"CCL_PROCESS_LAUNCHER": "pmix"}),
        ("polaris", ["bash", "-c", "export LOCAL_RANK=$SLURM_LOCALID; ./app"], {}),
    ],
)
def test_a_sign_of_a_program_that_needs_its_peers_gets_a_note(node, program, env):
    rank = ["run", "--node", node, "--dry-run", "--rank", 0, "-n", len(plan(node))]
    assert tilebind(*rank, "--", *program, env=env).stderr.count("--see by-rank") == 1
    assert tilebind(*rank, "--see", "by-rank", "--", *program, env=env).stderr == ""


def test_a_note_that_nobody_reads_stops_nothing(tmp_path):
    closed = "import os, signal, sys; signal.signal(signal.SIGPIPE, signal.SIG_DFL); reader, writer = os.pipe(); "
    closed += "os.close(reader); os.dup2(writer, 2); os.execv(sys.argv[1], sys.argv[1:])"
    run = [TILEBIND, "run", "--node", "pvc:1x2", "--", "grep", "SigIgn", "/proc/self/status"]
    ignored = int(execute("python3", "-c", closed, *run, env={"ZE_AFFINITY_MASK": "9"}).stdout.split()[1], 16)
    assert not ignored >> 12 & 1, "the program must not inherit an ignored SIGPIPE"


def test_a_job_whose_cores_span_sockets_has_one_far_rank_and_no_split_ones(tmp_path):
    sockets = ["0-5", "6-11"]
    node = write_node(
        tmp_path,
        [A100 | {"cpus": cpus} for cpus in sockets for _ in range(2)],
        cores=[{"socket": index, "threads": [cpus]} for index, cpus in enumerate(sockets)],
        memories=[{"id": index, "cpus": cpus} for index, cpus in enumerate(sockets)],
        allowed_cpus="4-11",
        allowed_memory="0-1",
    )
    assert column(plan(node, "-n", 4), "cpus") == ["4-5", "6-7", "8-9", "10-11"]
