"""`run` under a real Slurm of three nodes, each with two CPUs and four pretended GPUs."""

import json
import os

import pytest
from launches import by_local_rank, shell_line
from slurm_plugin import can_pretend, cluster_with_plugin
from slurm_rig import RELEASES
from support import MPIEXEC, OWN_CPUS, ROOT, ask, numbers, plan, tilebind, write_node

pytestmark = pytest.mark.skipif(not can_pretend(), reason="needs root, and Slurm, which ./dev test --slow sets up")
SHOW = ["/usr/bin/python3", "-S", "-c", (ROOT / "tests" / "show_rank.py").read_text()]


@pytest.fixture(scope="module", params=RELEASES)
def slurm(request):
    """Every command is a plain user's. `node` has this machine's CPUs and four of NVIDIA's cards."""
    with cluster_with_plugin(request.param) as cluster:
        cluster.plug(None)
        machine = ask("snapshot")
        fields = {key: machine[key] for key in ("cores", "allowed_cpus", "memories", "allowed_memory")}
        cluster.node = write_node(cluster.folder, [{"vendor": "nvidia", "cpus": machine["allowed_cpus"]}] * 4, **fields)
        cluster.meeting = cluster.folder / "meeting"
        cluster.bind = [
            "env",
            f"TILEBIND_MEETING={cluster.meeting}",
            cluster.tilebind,
            "run",
            "--node",
            cluster.node,
            "--strict",
            "--wait",
            30,
            "--",
        ]
        yield cluster


def ranks(slurm, *launcher, **options):
    return by_local_rank(slurm.run(*launcher, *slurm.bind, *SHOW, **options).stdout)


def masks(slurm, *launcher, **options):
    return [got["CUDA_VISIBLE_DEVICES"] for got in ranks(slurm, *launcher, **options)]


@pytest.mark.parametrize("gpus", [["--gpus=4"], ["--gpus=2"], ["--gpus=2", "--gpu-bind=none"]], ids=str)
def test_a_steps_gpus_are_common_and_need_no_meeting(slurm, gpus):
    before = sorted(slurm.meeting.glob("*"))
    first, second = ranks(slurm, "srun", "-N1", "-n2", *gpus)
    assert first["TILEBIND_DEVICE"] != second["TILEBIND_DEVICE"] and not set(first["cpus"]) & set(second["cpus"])
    assert sorted(slurm.meeting.glob("*")) == before


def test_tasks_that_share_a_mask_get_a_gpu_each(slurm):
    assert masks(
        slurm, "salloc", "-N1", "-n2", "--gpus=4", "srun", "-n4", "-O", "--gpu-bind=mask_gpu:0x3,0x3,0xC,0xC"
    ) == list("0123")


def test_gpus_per_task_all_stay_the_tasks(slurm):
    assert masks(slurm, "srun", "-N1", "-n2", "--gpus-per-task=2") == ["0,1", "2,3"]
    assert masks(slurm, "srun", "-N1", "-n1", "--gpus-per-task=4") == ["0,1,2,3"]
    assert sorted(masks(slurm, "srun", "-N2", "-n3", "--gpus-per-task=2")) == ["0,1", "0,1", "2,3"]


def test_the_standard_line_keeps_each_tasks_cores(slurm):
    line = ["srun", "-N1", "-n2", "-c1", "--gpus-per-task=1", "--gpu-bind=closest"]
    unbound = [json.loads(line) for line in slurm.run(*line, *SHOW).stdout.splitlines()]
    assert sorted(got["cpus"] for got in ranks(slurm, *line)) == sorted(got["cpus"] for got in unbound)


def test_slurm_inside_another_launcher(slurm):
    assert len(set(masks(slurm, *MPIEXEC["mpich"], "-n", 1, "srun", "-N1", "-n2", "--gpus=4"))) == 2
    assert (
        len(
            set(
                masks(
                    slurm,
                    "srun",
                    "-N1",
                    "-n1",
                    "-c2",
                    "--gpus=4",
                    *MPIEXEC["mpich"],
                    "-launcher",
                    "fork",
                    "-hosts",
                    "localhost",
                    "-n",
                    2,
                    "unshare",
                    "-Ur",
                )
            )
        )
        == 2
    )


def test_a_batch_script_submitted_from_a_step_is_one_rank(slurm):
    submit = shell_line(
        "sbatch", "--wait", "-Q", "-N1", "-n2", "--gpus=4", "-o", "batch.out", "--wrap", shell_line(*slurm.bind, *SHOW)
    )
    slurm.run("srun", "-N1", "-n2", "sh", "-c", f'[ "$SLURM_LOCALID" = 0 ] || {submit}')
    [got] = by_local_rank((slurm.folder / "batch.out").read_text())
    assert got["TILEBIND_BOUND"].startswith("none:0/1") and len(got["cpus"]) == 2


@pytest.mark.parametrize("cpu", [0, 1])
def test_a_typed_cpu_map_is_the_grant(slurm, cpu):
    assert [
        got["cpus"] for got in ranks(slurm, "srun", "-N1", "-n1", "-c2", f"--cpu-bind=map_cpu:{cpu},{1 - cpu}")
    ] == [[OWN_CPUS[cpu]]]


@pytest.mark.parametrize("binding", ["cores,map_cpu:1", "cores,none"])
def test_a_binding_with_a_unit_before_it_is_kept(slurm, binding):
    line = ["srun", "-N1", "-n1", f"-c{2 if 'map' in binding else 1}", f"--cpu-bind={binding}"]
    assert set(ranks(slurm, *line)[0]["cpus"]) <= set(json.loads(slurm.run(*line, *SHOW).stdout)["cpus"])


def test_a_heterogeneous_step_counts_each_nodes_own_tasks(slurm):
    program = [*slurm.bind, "sh", "-c", "echo $SLURMD_NODENAME $TILEBIND_DEVICE $(taskset -cp $$ | cut -d: -f2)"]
    parts = [
        ["-w", node, "-n", tasks, "-c", 2 // tasks, "--gpus=4", *program] for node, tasks in (("n2", 1), ("n1", 2))
    ]
    got = sorted(line.split() for line in slurm.run("srun", *parts[0], ":", *parts[1]).stdout.splitlines())
    assert [(node, len(numbers(cpus))) for node, _, cpus in got] == [("n1", 1), ("n1", 1), ("n2", 2)]
    assert got[0][1] != got[1][1]


def test_a_job_keeps_to_its_own_cores(slurm):
    line = ["srun", "-N1", "-n1", "--cpu-bind=cores"]
    assert ranks(slurm, *line)[0]["cpus"] == json.loads(slurm.run(*line, *SHOW).stdout)["cpus"] != OWN_CPUS


def test_report_and_audit(slurm):
    lines = slurm.run(
        "srun", "-l", "-N1", "-n2", "--gpus=2", *slurm.bind, slurm.tilebind, "report", "--node", slurm.node
    ).stdout
    assert ask("audit", input=lines).items() >= {"ranks": 2, "findings": []}.items()


@pytest.mark.parametrize("env", [{}, {"OMP_NUM_THREADS": os.cpu_count()}], ids=str)
@pytest.mark.parametrize(
    "options", [["--mem", "local"], ["--gpus-per-rank", 2], ["--gpus", "gpu3,gpu1", "--order", "device"]], ids=str
)
def test_slurms_flags_work_as_printed(slurm, options, env):
    options = ["-n", 2, "--cpus", f"{OWN_CPUS[0]},{OWN_CPUS[1]}", *options]
    flags = tilebind("plan", "--node", slurm.node, *options, "--for", "slurm", env=env).stdout.split()
    got = sorted(
        map(json.loads, slurm.run("srun", "-N1", *flags, *SHOW, env=env).stdout.splitlines()),
        key=lambda task: task["SLURM_PROCID"],
    )
    assert [(task["cpus"], task["CUDA_VISIBLE_DEVICES"], task.get("OMP_NUM_THREADS")) for task in got] == [
        (numbers(share["cpus"]), share["env"]["CUDA_VISIBLE_DEVICES"], "1" if env else None)
        for share in plan(slurm.node, *options)
    ]
