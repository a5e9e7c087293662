"""Random faulty lines and their better lines, both run by real Slurm. The checker knows only the node's shape."""

import collections
import itertools
import os
import random

import pytest
from slurm_plugin import large_node_variables
from slurm_rig import PRETEND_SLURM, RELEASES, release_variables
from small_node import many_cpus, run_lines, two_sockets
from support import BUILD, numbers
from verdicts import judged

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]
# Half of them run on a node with one thread a core, and half on one with two.
LINES = max(1, int(os.environ.get("TILEBIND_TEST_LINES", "12")) // 2)
SEED = int(os.environ.get("TILEBIND_TEST_SEED", "1"))
APP = """#!/bin/sh
cpus=$(taskset -cp $$)
echo "$SLURM_NODEID $SLURM_LOCALID ${CUDA_VISIBLE_DEVICES-0,1,2,3} ${cpus##* } ${OMP_NUM_THREADS:-1} $*"
"""
Rank = collections.namedtuple("Rank", "node local gpus cpus threads arguments")


def random_step(pick, threads):
    nodes, ranks = pick.choice([1, 1, 2]), pick.choice([2, 4, 4, 4, 6])
    depth = pick.choice(["", f"-c{pick.randint(1, 12 * threads // ranks)}"])
    cpus = pick.sample(range(12 * threads), ranks)
    listed = [] if depth else ["map_cpu:" + ",".join(map(str, cpus)), "mask_cpu:" + ",".join(hex(1 << c) for c in cpus)]
    binding = pick.choice(["", "", "none", "cores", "threads", "sockets", *listed])
    order = ",".join(map(str, pick.choice([pick.sample(range(4), 4), pick.choices(range(4), k=4)])))
    gpus, wrapper = pick.choice(
        [
            ("--gpus-per-node=4", ""),
            (f"--gres=gpu:4 --gpu-bind=map_gpu:{order}", ""),
            (f"--gpus-per-node=4 --gpu-bind={pick.choice(['closest', 'single:1', 'single:2'])}", ""),
            (f"--gpus-per-task={4 // ranks}" if ranks <= 4 else "--gres=gpu:4", ""),
            ("--gres=gpu:4", f"env CUDA_VISIBLE_DEVICES={pick.randrange(4)}"),
            ("--gres=gpu:4", "bash -c 'CUDA_VISIBLE_DEVICES=$((SLURM_LOCALID % 4)) exec \"$@\"' bash"),
        ]
    )
    flags = [f"-N{nodes}", pick.choice([f"-n{nodes * ranks}", f"--ntasks-per-node={ranks}"]), depth, gpus]
    flags += [binding and f"--cpu-bind={binding}", pick.choice(["", "", "-m block:block", "-u"])]
    flags += [pick.choice(["", "", "--hint=nomultithread"]) if threads > 1 and not depth and not binding else ""]
    pick.shuffle(flags)
    count = pick.choice(["", "", "", f"OMP_NUM_THREADS={pick.choice([2, 3, 12])}"])
    return " ".join(word for word in [count, "srun", *flags, wrapper, "./app 'an argument'"] if word)


def faults(ranks, threads):
    """On the first node. A rank that sees several GPUs is far only if none is near."""
    ranks = [rank for rank in ranks if rank.node == 0]
    sockets = [{cpu // (6 * threads) for cpu in rank.cpus} for rank in ranks]
    cores = [{cpu // threads for cpu in rank.cpus} for rank in ranks]
    loads = [sum(rank.gpus == [gpu] for rank in ranks) for gpu in range(4)]
    return {
        "far": sum(not own & {gpu // 2 for gpu in rank.gpus} for rank, own in zip(ranks, sockets, strict=True)),
        "split": sum(len(own) > 1 for own in sockets),
        "shared cores": sum(bool(one & other) for one, other in itertools.combinations(cores, 2)),
        "uneven": max(0, max(loads) - min(loads) - 1),
        "idle": 4 - len({gpu for rank in ranks for gpu in rank.gpus}),
        "threads": sum(rank.threads > len(rank.cpus) for rank in ranks),
    }


def ranks_in(path):
    rows = [line.split(" ", 5) for line in sorted(path.read_text().splitlines())]
    return [
        Rank(int(a), int(b), numbers(gpus), numbers(cpus), int(count), rest) for a, b, gpus, cpus, count, rest in rows
    ]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("threads", [1, 2])
def test_each_better_line_runs_and_is_placed_better(threads, release, tmp_path):
    pick = random.Random(f"{SEED} {threads} {release}")
    node, env = two_sockets(tmp_path, threads)
    env |= large_node_variables(threads) | release_variables(release)
    (tmp_path / "site.conf").write_text("slurm-cpus = threads\n")
    inside = {
        "SLURM_JOB_ID": 1,
        "SLURM_JOB_CPUS_PER_NODE": f"{12 * threads}(x3)",
        "TILEBIND_CONFIG": tmp_path / "site.conf",
    }
    pairs, faulty = {}, 0
    while len(pairs) < LINES:
        line = random_step(pick, threads)
        verdict = judged(node, line, "--slurm", release, env=inside | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
        faulty += bool(verdict["findings"])
        assert faulty < 10 + 4 * LINES
        if verdict["better"]:
            pairs[line] = verdict["better"]

    (tmp_path / "app").write_text(APP)
    (tmp_path / "app").chmod(0o755)
    lines = [line for pair in pairs.items() for line in pair]
    script = f"PATH={BUILD}:$PATH\n"
    script += "".join(
        f"{line.replace('srun', 'timeout 60 srun')} >{at}.out 2>{at}.err\n" for at, line in enumerate(lines)
    )
    rig = [*many_cpus(12 * threads), *PRETEND_SLURM, "salloc", "-N3", "--exclusive", "--gres=gpu:4"]
    run_lines(rig, script + "true\n", tmp_path, env | {"TILEBIND_NODE": node, "TILEBIND_MEETING": tmp_path / "meeting"})

    wrong, compared = [], 0
    for at, (line, better) in enumerate(pairs.items()):
        before, after = ranks_in(tmp_path / f"{2 * at}.out"), ranks_in(tmp_path / f"{2 * at + 1}.out")
        if not before:
            continue
        compared += 1
        old, new = faults(before, threads), faults(after, threads)
        programs = [
            [(rank.node, rank.local, len(rank.gpus), rank.arguments) for rank in run] for run in (before, after)
        ]
        if programs[0] != programs[1] or old == new or any(new[kind] > old[kind] for kind in old):
            said = (tmp_path / f"{2 * at + 1}.err").read_text()
            wrong.append(f"{line}\n  {old} {before}\n{better}\n  {new} {after} {said}")
    assert not wrong, f"{len(wrong)} of {compared}\n" + "\n".join(wrong)
    print(f"{compared} better lines compared, for {faulty} faulty lines")
    assert compared > 0.8 * LINES
