"""Version 2 cgroups and memory policies on several NUMA nodes, on a real kernel that QEMU boots once."""

import json
import os
import re
import shutil

import pytest
from machine import Machine
from support import ROOT, TILEBIND, column, execute

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("qemu"),
    pytest.mark.skipif("TILEBIND_TEST_KERNEL" not in os.environ, reason="needs QEMU, which ./dev test --slow sets up"),
]
PRELUDE = """
echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
group() { mkdir /sys/fs/cgroup/$1; echo $2 >/sys/fs/cgroup/$1/cpuset.cpus; echo $3 >/sys/fs/cgroup/$1/cpuset.mems; }
group upper 2-3 1,3; group far_memory 2-3 0; group no_hbm 0-3 0-1; group slurm_job 0-3 0-3
group task0 0-1 0-3; group task1 2-3 0-3
# /dev/full and /dev/zero stand in for the cards' device files.
mknod tree/dev/nvidia0 c 1 7; mknod tree/dev/nvidia1 c 1 5; deny_device /sys/fs/cgroup/slurm_job 1 7
inside() { sh -c 'echo 0 >/sys/fs/cgroup/$0/cgroup.procs; exec "$@"' "$@"; }
rank() { number=$1; shift; env PALS_LOCAL_RANKID=$number PALS_LOCAL_SIZE=2 "$@"; }
# Starts a program that waits, and shows it from outside.
watch() {
    rm -f pid; "$@" sh -c 'echo $$ >pid; exec sleep 100' &
    until [ -s pid ]; do sleep 0.1; done
    env $tree tilebind ps --json $(cat pid); kill $(cat pid); wait
}
cat >show <<'END'
grep Cpus_allowed_list /proc/self/status | cut -f2
grep -m1 stack /proc/self/numa_maps | cut -d' ' -f2-
END
"""
TREE = "HWLOC_FSROOT=/work/tree"
POLICIES = {"local": "bind:1", "hbm": "bind:3", "prefer-hbm": "prefer:3", "first-touch": "default"}
CASES = {
    "node": "tilebind snapshot",
    **{mode: f"rank 1 tilebind run -q --mem {mode} -- sh show" for mode in POLICIES},
    "both sockets": "tilebind run -q --mem prefer-hbm -- sh show",
    "cpuset": "inside upper sh -c 'for number in 0 1; do PALS_LOCAL_RANKID=$number PALS_LOCAL_SIZE=2 "
    "tilebind run -q --mem hbm -- sh show; done'",
    "interleave": "tilebind run -q --mem interleave -- sh show",
    "task cpusets": "for number in 0 1; do inside task$number env PALS_APID=a PALS_LOCAL_RANKID=$number "
    "PALS_LOCAL_SIZE=2 tilebind run -q --strict --wait 60 -- sh show >task$number & done; wait; cat task0 task1",
    "outside again": "tilebind plan --json -n 2 2>/dev/null",
    "no hbm": "inside no_hbm tilebind run --mem hbm -- echo started; echo $?",
    "report": "taskset -c 0 numactl -m 3 tilebind report | tilebind audit --json 2>/dev/null",
    "ps bind": "watch taskset -c 0 numactl -m 1,3 2>/dev/null",
    "ps prefer": "watch tilebind run -q --mem prefer-hbm -- 2>/dev/null",
    "ps interleave": "watch taskset -c 0 numactl -i all 2>/dev/null",
    "ps cpuset": "watch inside far_memory 2>/dev/null",
    "all cards": f"{TREE} tilebind plan --json 2>/dev/null",
    "one card": f"inside slurm_job env {TREE} tilebind plan --json 2>/dev/null",
    "ps fenced": f"(tree={TREE}; watch inside slurm_job env SLURM_STEP_GPUS=1 CUDA_VISIBLE_DEVICES=0 "
    "CUDA_DEVICE_ORDER=PCI_BUS_ID 2>/dev/null)",
    "ps unknown": f"(tree={TREE}; watch inside slurm_job env CUDA_VISIBLE_DEVICES=0 2>/dev/null)",
}


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    (folder / "work").mkdir()
    machine = Machine(folder / "work/tree")
    for minor in range(2):
        machine.nvidia(f"0000:0{minor + 1}:00.0", minor, granted=False)
    (folder / "work/script").write_text(PRELUDE + "".join(f"echo '@{name}'\n{case}\n" for name, case in CASES.items()))
    execute("cc", ROOT / "tests/rig/deny_device.c", "-o", folder / "deny_device")
    programs = [TILEBIND, shutil.which("numactl"), folder / "deny_device"]
    kernel = {"TILEBIND_TEST_KERNEL": os.environ["TILEBIND_TEST_KERNEL"]}
    text = execute(ROOT / "tests/rig/numa-machine", folder / "work", *programs, env=kernel, timeout=400).stdout
    before, *parts = re.split(r"^@(.*)\n", text, flags=re.M)
    assert before == ""
    return dict(zip(parts[::2], parts[1::2]))


def kinds(text):
    return [finding["kind"] for finding in json.loads(text)["findings"]]


def test_fast_memory_is_known_by_its_bandwidth(output):
    memories = [(one["cpus"], one.get("kind")) for one in json.loads(output["node"])["memories"]]
    assert memories == [("0-1", None), ("2-3", None), ("0-1", "hbm"), ("2-3", "hbm")]


@pytest.mark.parametrize(("mode", "policy"), POLICIES.items())
def test_the_kernel_holds_the_policy_and_the_pages_follow_it(output, mode, policy):
    cpus, stack = output[mode].splitlines()
    assert (cpus, stack.split()[0]) == ("2-3", policy)
    assert re.findall(r" N(\d)=", stack) == [policy.partition(":")[2] or "1"]


def test_a_rank_on_both_sockets_prefers_both_fast_nodes(output):
    assert output["both sockets"].startswith("0-3\nprefer (many):2-3 ")


def test_interleaving_spans_the_ordinary_memory(output):
    assert output["interleave"].startswith("0-3\ninterleave:0-1 ")


def test_ranks_with_cpusets_of_their_own_keep_their_cores(output):
    assert output["task cpusets"].splitlines()[::2] == ["0-1", "2-3"]


def test_a_version_2_cpuset_is_the_grant(output):
    assert [line.split()[0] for line in output["cpuset"].splitlines()] == ["2", "bind:3", "3", "bind:3"]
    assert column(json.loads(output["outside again"])["ranks"], "cpus") == ["0-1", "2-3"]
    assert "started" not in output["no hbm"] and output["no hbm"].endswith("\n125\n")


def test_a_card_that_a_device_program_denies_is_not_handed_out(output):
    assert column(json.loads(output["all cards"])["ranks"], "devices") == ["gpu0", "gpu1"]
    assert column(json.loads(output["one card"])["ranks"], "devices") == ["gpu1"]


def test_report_and_ps_see_memory_on_the_other_socket(output):
    assert kinds(output["report"]) == ["far_memory"]
    for case, policy, nodes, found in (
        ("bind", "bind", "1,3", ["far_memory"]),
        ("prefer", "prefer", "2-3", []),
        ("interleave", "interleave", "0-3", []),
        ("cpuset", "cpuset", "0", ["far_memory"]),
    ):
        [process] = json.loads(output[f"ps {case}"])["processes"]
        assert (process["memory_policy"], process["memory"], kinds(output[f"ps {case}"])) == (policy, nodes, found)


def test_ps_counts_a_mask_in_the_jobs_cgroup_or_not_at_all(output):
    assert json.loads(output["ps fenced"])["processes"][0]["devices"][0]["name"] == "gpu1"
    assert json.loads(output["ps unknown"])["not_judged"] == ["GPUs"]
