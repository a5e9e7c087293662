"""`report`, `audit`, and `plan --for` read back by the audit."""

import json
import shlex

import pytest
from support import (
    HIERARCHY,
    MASK,
    ROOT,
    SHOW_RANK,
    ask,
    column,
    execute,
    needs_two_cpus,
    numbers,
    plan,
    refusal,
    tilebind,
    write_node,
)

CPUS = "list:1-8:9-16:17-24:25-32:33-40:41-48:53-60:61-68:69-76:77-84:85-92:93-100"
GPUS = "list:0.0:0.1:1.0:1.1:2.0:2.1:3.0:3.1:4.0:4.1:5.0:5.1"


def findings(*arguments, **options):
    result = tilebind("audit", "--json", *arguments, status=None, **options)
    found = {finding["kind"]: finding["ranks"] for finding in json.loads(result.stdout)["findings"]}
    assert result.returncode == (1 if found else 0)
    return found


def typed(cpus=CPUS, gpus=GPUS, node="aurora", **options):
    return findings("--node", node, "--cpu-bind", cpus, "--gpu-bind", gpus, **options)


def report(node, rank, cpus, env, ranks=12, **changes):
    """A real report line, moved to other CPUs than this machine has."""
    launcher = {"MPI_LOCALRANKID": rank, "MPI_LOCALNRANKS": ranks, "PMI_RANK": rank, "PMI_SIZE": ranks}
    line = json.loads(tilebind("report", "--node", node, env=launcher | env).stdout)
    line["placement"] |= {"cpus": cpus, **changes}
    return line


def joined(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


@pytest.fixture(scope="module")
def job():
    return [report("aurora", share["rank"], share["cpus"], share["env"]) for share in plan("aurora")]


def test_the_sites_lists_are_sound():
    assert typed() == {}
    assert typed(gpus="list:" + ":".join(map(str, range(12)))) == {}
    assert typed("list:1-16:17-32:33-48:53-68:69-84:85-100", "list:0:1:2:3:4:5", env={HIERARCHY: "COMPOSITE"}) == {}
    assert typed("map_cpu:49,57,17,25,1,9,33,41", "map_gpu:0,1,2,3,4,5,6,7", "frontier") == {}
    assert typed("verbose,mask_cpu:0xFF,ff00,0xff0000,0xff000000", "map_gpu:3, 2, 1, 0", "polaris") == {}


def test_the_two_traps_in_auroras_guide():
    assert findings("--node", "aurora", "--depth", 8, "--gpu-bind", GPUS) == {"split_rank": [6]}
    assert findings("--node", "aurora", "--depth", 8, "-n", 12) == {"split_rank": [6]}
    assert typed("list:40:41:42:43", "list:5.1")["far_device"] == [0, 1, 2, 3]


def test_planted_faults():
    assert typed(gpus=GPUS.replace("2.1:3.0", "3.0:2.1")) == {"far_device": [5, 6]}
    assert typed(gpus=GPUS.replace("0.1", "0.0")) == {"shared_device": [0, 1], "idle_device": []}
    assert typed(CPUS.replace(":93-100", ""), GPUS.replace(":5.1", "")) == {"idle_device": []}
    assert typed(CPUS.replace("9-16", "8-16")) == {"shared_cores": [0, 1]}
    assert typed(CPUS.replace("9-16", "105")) == {"shared_cores": [0, 1]}
    assert typed(CPUS.replace("1-8:9", "0-8:9")) == {"reserved_core": [0]}
    assert typed(gpus=GPUS.replace("5.1", "6.1")) == {"no_device": [11], "idle_device": []}
    assert typed(env={HIERARCHY: "FLAT"})["no_device"] == list(range(12))
    assert typed("map_cpu:1,9,17,25,33,41,49,57", "map_gpu:0,1,2,3,4,5,6,7", "frontier") == {
        "far_device": [0, 1, 4, 5, 6, 7]
    }
    assert findings("--node", "aurora", "--cpu-bind", CPUS, "--reserve", 113) == {"reserved_core": [1]}


def test_typed_memory():
    assert findings("--node", "aurora", "--cpu-bind", "list:1-51:53-103", "--mem-bind", "list:3:3") == {
        "far_memory": [0]
    }


def test_even_sharing_is_deliberate():
    assert typed("map_cpu:0,1,8,9,16,24", "map_gpu:3*2,2*2,1,0", "polaris") == {}
    assert typed("map_cpu:0,1,2,8,16,24", "map_gpu:3*3,2,1,0", "polaris") == {"shared_device": [0, 1, 2]}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--cpu-bind cores", "-n"),
        ("--cpu-bind corse -n 2", "'corse'"),
        ("--cpu-bind list:1::2", "empty entry"),
        ("--cpu-bind list:999", "999"),
        ("--gpu-bind list:a", "'a'"),
        ("--cpu-bind map_cpu:1-4", "1-4"),
        ("--cpu-bind mask_cpu:0xZ", "0xz"),
        ("--depth 8", "-n"),
        ("--depth 99 -n 12", "99"),
    ],
)
def test_bad_lists(arguments, named):
    assert named in refusal("audit", "--node", "aurora", *arguments.split())


@pytest.mark.parametrize("model", sorted(path.stem for path in (ROOT / "data" / "models").iterdir()))
def test_a_report_is_one_atomic_write(model):
    line = tilebind("report", "--node", model, env=plan(model, "-n", 3, "--see", "job")[0]["env"]).stdout
    assert line.count("\n") == 1 and len(line) < 1900
    assert ask("audit", input=line, status=None)["damaged_lines"] == 0


@pytest.mark.parametrize(
    "options",
    [
        "--fill",
        "--cpu-only 0",
        "--see by-rank",
        "--mem interleave",
        "--ccl-workers 1",
        "--nic all",
        "--order round-robin",
    ],
)
def test_what_a_plan_does_on_purpose_is_no_finding(options):
    for node, ranks in (("aurora", 2), ("aurora", 7), ("frontier", 3), ("dgx-h100", 5)):
        line = f"mpiexec --ppn {ranks} --cpu-bind none tilebind run {options} -- ./app"
        assert findings("--node", node, "--command", line) == {}


def test_banners_prefixes_and_repeats_are_no_trouble(job):
    prefixes = ["[0] ", " 1: ", "[1,2]<stdout>:", "x4217c0s0b0n0 3: ", ""]
    lines = [prefixes[rank % 5] + json.dumps(line) + "\r\n" for rank, line in enumerate(job)]
    verdict = ask(
        "audit", input="\ufeffWelcome {to} the cluster\n" + "".join(lines + lines[:2]) + "Application 1 resources"
    )
    assert (verdict["findings"], verdict["ranks"], verdict["hosts"]) == ([], 12, 1)
    assert findings(input=joined(job).replace("\n", "", 3)) == {}


def test_damaged_lines_and_missing_ranks_are_counted(job):
    lines = joined(job).splitlines(keepends=True)
    lines[3], lines[4] = lines[3][:500] + "\n", lines[4][200:]
    verdict = ask("audit", input="".join(lines[:-1]), status=1)
    assert (verdict["damaged_lines"], verdict["missing_ranks"]) == (2, 3)
    assert findings(input="".join(lines[:-1])) == {"damaged_lines": [], "missing_ranks": [3, 4, 11]}
    assert "no whole report" in refusal("audit", input="hello\n")


def test_findings_are_grouped_over_hosts(job):
    lines = [
        {**line, "host": f"n{host}", "rank": 12 * host + line["rank"], "size": 48} for host in range(4) for line in job
    ]
    for rank in (18, 42):
        lines[rank]["placement"] = {**lines[rank]["placement"], "cpus": "49-51", "threads": 3}
    [finding] = ask("audit", input=joined(reversed(lines)), status=1)["findings"]
    assert (finding["kind"], finding["ranks"], finding["hosts"]) == ("far_device", [18, 42], ["n1", "n3"])
    assert "on n1, rank 18" in finding["message"] and "53-103" in finding["fix"]


def test_hidden_peers(tmp_path):
    def fenced(rank):
        cards = [{"vendor": "nvidia", "access": "open" if index == rank else "denied"} for index in range(2)]
        return report(write_node(tmp_path, cards), rank, str(rank), {}, ranks=2)

    assert findings(input=joined(map(fenced, range(2)))) == {"hidden_peers": [0, 1]}
    for see, env, expected in (
        ("own", {"CCL_ATL_TRANSPORT": "mpi"}, {"hidden_peers": [0, 1]}),
        ("job", {"CCL_ATL_TRANSPORT": "mpi"}, {}),
        ("own", {}, {}),
    ):
        shares = plan("aurora", "-n", 2, "--see", see, "--ccl-workers", 1)
        lines = [report("aurora", one["rank"], one["cpus"], one["env"] | env, ranks=2) for one in shares]
        assert findings(input=joined(lines)) == expected


def test_far_memory_and_a_mask_that_overrules_the_plan(job):
    share = plan("aurora")[11]
    assert findings(input=joined([*job[:11], report("aurora", 11, "93-100", share["env"], memory="2")])) == {
        "far_memory": [11]
    }
    overruled = report("aurora", 11, "93-100", share["env"] | {MASK: "10"})
    assert findings(input=joined([*job[:11], overruled])) == {"shared_device": [10, 11], "idle_device": []}


def test_two_launches_on_one_host_are_not_taken_for_one(job):
    again = [{**line, "pid": line["pid"] + 10**6} for line in job]
    assert findings(input=joined(job + again)) == {"repeated_ranks": list(range(12))}
    # Each leaves half of the tiles idle, and together they would look whole.
    halves = [
        {**line, "rank": rank % 6, "local_rank": rank % 6, "size": 6, "local_size": 6} for rank, line in enumerate(job)
    ]
    assert findings(input=joined(halves)) == {"repeated_ranks": list(range(6))}
    later = [{**line, "rank": line["rank"] + 12, "size": 24} for line in again]
    assert list(findings(input=joined(job + later))) == ["repeated_ranks"]
    again[3]["placement"] = {**again[3]["placement"], "cpus": "53-60"}
    assert findings(input=joined(job + again))["far_device"] == [3]


def test_more_threads_than_cpus(job):
    share = plan("aurora")[0]
    for threads, expected in (("16", {"too_many_threads": [0]}), ("8", {}), ("8,4", {}), ("many", {})):
        line = report("aurora", 0, "1-8", share["env"] | {"OMP_NUM_THREADS": threads})
        assert findings(input=joined([line, *job[1:]])) == expected
    unbound = [report("aurora", rank, "1-8", {"OMP_NUM_THREADS": 8}, ranks=2) for rank in range(2)]
    assert findings(input=joined(unbound))["too_many_threads"] == [0, 1]


@pytest.mark.parametrize(
    ("env", "far"),
    [
        ({"FI_CXI_DEVICE_NAME": "cxi5"}, True),
        ({"FI_CXI_DEVICE_NAME": "cxi5,cxi1"}, False),
        ({"TILEBIND_NIC": "hsn7"}, True),
        ({"TILEBIND_NIC": "hsn0", "UCX_NET_DEVICES": "cxi4:1,eth0"}, True),
        ({"MPICH_OFI_NIC_POLICY": "USER", "MPICH_OFI_NIC_MAPPING": "0:1-11;6:0"}, True),
        ({"MPICH_OFI_NIC_POLICY": "USER", "MPICH_OFI_NIC_MAPPING": "0:0,2;6:1"}, False),
        ({"NCCL_IB_HCA": "^cxi5"}, False),
    ],
)
def test_a_nic_on_the_other_socket(job, env, far):
    line = report("aurora", 0, "1-8", {MASK: 0, **env})
    assert findings(input=joined([line, *job[1:]])) == ({"far_nic": [0]} if far else {})


def test_idle_cores_and_a_neighbouring_cache_get_notes():
    def notes(cpus):
        return ask("audit", "--node", "frontier", "--cpu-bind", cpus, "--gpu-bind", "map_gpu:0,1,2,3,4,5,6,7")["notes"]

    assert "CPUs 49-55" in notes("map_cpu:57,49,25,17,9,1,41,33")[0]
    [idle] = notes("map_cpu:49,57,17,25,1,9,33,41")
    assert "8 of the 56 cores" in idle
    assert notes("list:49-55:57-63:17-23:25-31:1-7:9-15:33-39:41-47") == []


def test_only_settings_of_oneccl_at_work_ask_for_peers(job):
    env = plan("aurora")[0]["env"]
    for name, expected in (("CCL_LOG_LEVEL", {}), ("CCL_ROOT", {}), ("CCL_ATL_TRANSPORT", {"hidden_peers": [0]})):
        assert findings(input=joined([report("aurora", 0, "1-8", env | {name: "x"}), *job[1:]])) == expected


def test_a_rank_may_be_meant_to_have_no_gpu(job):
    others = [{**line, "size": 13, "local_size": 13} for line in job]
    for env, expected in (({"TILEBIND_DEVICE": "none"}, {}), ({}, {"no_device": [12]})):
        line = report("aurora", 12, "49-51", {MASK: 99, **env}, ranks=13)
        assert findings(input=joined([*others, line])) == expected


def test_what_is_unknown_is_never_called_sound():
    for flags, unknown in ((["--ppn", 12, "--depth", 4], "GPUs"), (["--gpu-bind", GPUS], "CPUs")):
        assert ask("audit", "--node", "aurora", *flags)["not_judged"] == [unknown]
        said = tilebind("audit", "--node", "aurora", *flags).stdout
        assert f"not judged: {unknown}" in said and "no findings" not in said
    assert "no findings" in tilebind("audit", "--node", "aurora", "--cpu-bind", CPUS, "--gpu-bind", GPUS).stdout


def test_ranks_that_choose_for_themselves_are_not_judged():
    lines = [report("aurora", rank, str(rank + 1), {}, ranks=2) for rank in range(2)]
    verdict = ask("audit", input=joined(lines))
    assert verdict["findings"] == [] and "choose for themselves" in verdict["notes"][0]


@pytest.mark.parametrize("launcher", ["slurm", "pals"])
@pytest.mark.parametrize(
    "wanted",
    [
        "aurora",
        "aurora -n 24 --mem hbm",
        "aurora --per card",
        "frontier --order device",
        "frontier --gpus-per-rank 2",
        "polaris --smt",
    ],
)
def test_launcher_flags_read_back_as_the_same_plan(launcher, wanted):
    node, *options = wanted.split()
    flags = shlex.split(tilebind("plan", "--node", node, *options, "--for", launcher).stdout)
    assert findings("--node", node, *flags) == {}
    # The pictures show every rank's cores and devices.
    planned = tilebind("plan", "--node", node, *options, "--draw", "--nic", "none").stdout.split("Numbers")[0]
    audited = tilebind("audit", "--node", node, *flags, "--draw").stdout.split("Numbers")[0]
    assert planned.splitlines()[1:] == audited.splitlines()[1:]


def test_the_flags_are_the_sites_own():
    flags = tilebind("plan", "--node", "aurora", "--for", "pals", "--mem", "hbm").stdout.split()
    assert {f"--cpu-bind={CPUS}", f"--gpu-bind={GPUS}", "--mem-bind=list:" + ":".join("2" * 6 + "3" * 6)} <= set(flags)


@needs_two_cpus
def test_the_wrapper_script_needs_no_tilebind(tmp_path):
    script = tmp_path / "wrapper"
    script.write_text(tilebind("plan", "--node", "pvc:1x2", "--for", "shell").stdout)
    execute("shellcheck", script)
    for share in plan("pvc:1x2"):
        got = json.loads(execute("sh", script, *SHOW_RANK, env={"PALS_LOCAL_RANKID": share["rank"]}).stdout)
        assert got["cpus"] == numbers(share["cpus"]) and got.items() >= share["env"].items()
    for env in ({}, {"SLURM_LOCALID": 2}, {"MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 3}):
        execute("sh", script, "true", env=env, status=125)


def test_exports_hold_no_uuid_and_outside_text_stays_text(tmp_path):
    text = "a'b\n$(touch pwned)`touch pwned`"
    nic = {"name": text, "device": text, "fabric": "infiniband", "cpus": "0-3"}
    node = write_node(tmp_path, [{"vendor": "nvidia", "uuid": "GPU-abc"}], name=text, nics=[nic])
    script = tilebind("plan", "--node", node, "--for", "shell", "--keep-cpus", "--masks", "uuids").stdout
    got = json.loads(execute("sh", "-c", script, "sh", *SHOW_RANK, cwd=tmp_path).stdout)
    assert (got["TILEBIND_NIC"], got["CUDA_VISIBLE_DEVICES"]) == (text, "0") and not (tmp_path / "pwned").exists()
    assert column(plan(node, "--masks", "uuids"), "CUDA_VISIBLE_DEVICES") == ["GPU-abc"]
