"""Ordinary steps with the plugin off, under `advise` and under `on`, on nodes of two sockets."""

import os
import random
import re
import shlex

import pytest
from slurm_plugin import large_cluster
from slurm_rig import SUITES
from support import ROOT, json_lines, numbers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]
STEPS = [
    line for line in (ROOT / "tests" / "cases" / "srun_steps.txt").read_text().splitlines() if line.startswith("-")
]
COUNT = min(len(STEPS), int(os.environ.get("TILEBIND_TEST_LINES", "12")))
JOB = ["salloc", "-Q", "-N2", "--exclusive", "--gres=gpu:4"]


@pytest.fixture(scope="module", params=SUITES)
def cluster(request, tmp_path_factory):
    with large_cluster(request.param, tmp_path_factory.mktemp("node")) as started:
        for name, text in {
            "app": f"echo $SLURM_PROCID $SLURM_NODEID; exec ./tilebind report --node {started.node}",
            "select_gpu": 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID; exec "$@"',
            "launch": 'exec "$@"',
        }.items():
            (started.folder / name).write_text(f"#!/bin/sh\n{text}\n")
            (started.folder / name).chmod(0o755)
        started.release = request.param
        yield started


def launch(cluster, mode, step, job=JOB, **options):
    """Each task's node, CPUs and GPUs, and the plugin's lines."""
    cluster.plug(f"{mode} node={cluster.node}")
    result = cluster.run(*job, "srun", *shlex.split(step), **options)
    nodes = dict(map(int, line.split()) for line in result.stdout.splitlines() if not line.startswith("{"))
    tasks = []
    for report in sorted(json_lines(result.stdout), key=lambda one: one["rank"]):
        placement = report["placement"]
        gpus = [int(name[3:]) for name in (placement.get("assigned") or placement["visible"]).split(",")]
        tasks.append((nodes[report["rank"]], set(numbers(placement["cpus"])), gpus, report["local_rank"]))
    return tasks, [line for line in result.stderr.splitlines() if line.startswith("tilebind")]


def faults(tasks):
    """A task that sees several GPUs is taken to pick by its local rank."""
    picks = [(node, cpus, gpus[local % len(gpus)]) for node, cpus, gpus, local in tasks]
    pairs = [(a, b) for index, a in enumerate(picks) for b in picks[:index] if a[0] == b[0]]
    return {
        "not wholly beside its GPU": sum(any(cpu // 6 != gpu // 2 for cpu in cpus) for _, cpus, gpu in picks),
        "sharing cores": sum(bool(a[1] & b[1]) for a, b in pairs),
        "sharing a GPU": sum(a[2] == b[2] for a, b in pairs),
    }


def held(tasks):
    return {(node, cpu) for node, cpus, *_ in tasks for cpu in cpus}


def compare_modes(cluster, steps, job):
    bound = advised = 0
    for step in steps:
        off, said = launch(cluster, "off", step, job)
        assert off and not said, step
        same, advice = launch(cluster, "advise", step, job)
        assert same == off and len(advice) <= 1, step
        on, _ = launch(cluster, "on", step, job)
        assert len(on) == len(off) and held(on) <= held(off), step
        assert all(count <= faults(off)[kind] for kind, count in faults(on).items()), (step, off, on)
        bound, advised = bound + (on != off), advised + len(advice)
    print(f"{len(steps)} steps: advice on {advised}, and {bound} changed by on")
    assert bound and advised


def test_advise_changes_nothing_and_on_makes_nothing_worse(cluster):
    compare_modes(cluster, random.Random(cluster.release).sample(STEPS, COUNT), JOB)


def test_nor_on_a_shared_node_with_cores_that_span_sockets(cluster):
    """Another job holds four cores of the first socket, so that these get its last two and some of the second."""
    shapes = [
        "-n2 -c3 --gres=gpu:2",
        "-n2 -c4 --gpus-per-task=1",
        "-n4 -c2 --gres=gpu:4",
        "-n1 -c6 --gpus=1",
        "-n3 -c2 --gres=gpu:3",
    ]
    other = ["sbatch", "--parsable", "-wn1", "-n1", "-c4", "-mblock:block", "--output=/dev/null", "--wrap=sleep 600"]
    job = cluster.run(*other).stdout.strip()
    try:
        cluster.run("sh", "-c", f'until [ "$(squeue -h -j {job} -t running)" ]; do sleep 0.1; done')
        spanning, _ = launch(cluster, "off", "-wn1 -n1 -c8 --gpus=1 ./app", [])
        assert {cpu // 6 for cpu in spanning[0][1]} == {0, 1}
        compare_modes(cluster, [f"-N1 -wn1 {shape} ./app" for shape in shapes], [])
    finally:
        cluster.run("scancel", job)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (
            "-N2 -n8 -c3 --gpus-per-task=1 --gpu-bind=map_gpu:2,0,3,1",
            "far from its gpu2; give it cores among 6-11, or launch with `--tilebind=on`",
        ),
        ("-N2 -n8", "share the core"),
        ("-N1 -n4 -c1 -m block:block --gpus-per-task=1", "--gres-flags=enforce-binding"),
        ("-N2 -n8 -c3 -m block:block --gpus-per-task=1", None),
        ("-N2 -n8 --gres=none", None),
    ],
)
def test_a_badly_bound_step_gets_one_line_with_the_fix(cluster, step, said, tmp_path):
    _, advice = launch(cluster, "advise", f"{step} ./app", env={"TILEBIND_MEETING": tmp_path / "meeting"})
    assert [said in line for line in advice] == [True] * bool(said), advice
    assert not list(tmp_path.glob("meeting/*"))


def test_advice_that_cannot_be_gathered_is_left_out(cluster):
    assert launch(cluster, "advise", "-N1 -n4 ./app", env={"TILEBIND_MEETING": "/dev/null/none"})[1] == []


def test_the_advice_cures_the_step(cluster):
    step = "-N1 -n4 -c3 --gpus-per-task=1 --gpu-bind=map_gpu:2,0,3,1 ./app"
    assert not any(faults(launch(cluster, "advise", f"--tilebind=on {step}")[0]).values())


def test_the_manuals_steps_print_what_it_shows(cluster):
    text = "".join(re.findall(r"^```shell-session\n(.*?)^```", (ROOT / "docs" / "site.md").read_text(), re.S | re.M))
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", text, flags=re.M)[1:]]
    cluster.plug(f"node={cluster.node}")
    output = cluster.run(*JOB, "sh", "-c", "exec 2>&1\n" + "\n".join(command for command, _ in steps)).stdout
    assert output == "".join(shown for _, shown in steps) != ""
