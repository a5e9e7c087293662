"""What the audit knows of Slurm's and Flux's jobs without a cluster."""

import pytest
from small_node import two_sockets
from support import ask, numbers, refusal


def judged(node, line, *options, **more):
    return ask("audit", "--node", node, "--command", line, *options, status=None, **more)


def kinds(verdict):
    return {finding["kind"] for finding in verdict["findings"]}


def cpus(verdict):
    return [one["cpus"] for one in verdict["placements"]]


def test_a_job_is_judged_on_the_gpus_that_it_asks_for():
    line = "srun -N1 -n4 --gres=gpu:1 ./app"
    assert kinds(judged("dgx-h100", line)) == set()
    assert "idle_device" in kinds(judged("dgx-h100", line.replace("-N1", "-N1 --exclusive")))


@pytest.mark.parametrize(
    ("script", "threads"),
    [
        ("srun {}", 2),
        ("srun --exclusive=user {}", 2),
        ("srun --exclusive {}", 2),
        ("#SBATCH --exclusive\nsrun {}", 128),
        ("#SBATCH -N1\nsrun --exclusive {}", 2),
    ],
)
def test_a_task_has_one_core_unless_its_job_is_exclusive(script, threads):
    verdict = judged("perlmutter", script.format("-q shared -N1 --ntasks-per-node=3 --gres=gpu:4 python x.py"))
    assert [len(numbers(own)) for own in cpus(verdict)] == [threads] * 3


def test_tasks_per_socket_are_bound_to_their_sockets():
    verdict = judged("dgx-h100", "#SBATCH --exclusive\nsrun -N1 -n4 --ntasks-per-socket=2 ./app")
    assert cpus(verdict) == ["0-55,112-167", "56-111,168-223"] * 2


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-n2 -c2 -o cpu-affinity=verbose,per-task", ["0-1,32-33", "2-3,34-35"]),
        ("-N1 -n3 -x -o cpu-affinity=per-task", ["0-9,32-41", "10-20,42-52", "21-31,53-63"]),
        ("-N1 --tasks-per-node=64 -o cpu-affinity=per-task", [f"{task // 2},{task // 2 + 32}" for task in range(64)]),
        ("-n6 -c8", ["0-63"] * 4),
    ],
)
def test_flux_deals_out_cores(flags, expected):
    assert cpus(judged("polaris", f"flux run {flags} ./app")) == expected


@pytest.mark.parametrize("flags", ["-n4 --gpus-per-node=4", "-N1 --tasks-per-node=4 -c2", "-n4 -x"])
def test_a_line_that_flux_refuses_is_refused(flags):
    assert "Flux refuses" in refusal("audit", "--node", "polaris", "--command", f"flux run {flags} ./app")


def gpus(verdict):
    return [",".join(gpu["name"][3:] for gpu in one["devices"]) for one in verdict["placements"]]


@pytest.mark.parametrize(
    ("flags", "before", "since", "old", "new"),
    [
        ("-n4 -c2 --gpus-per-task=1", "23.02", "23.11.4", "0 1 2 3", "0 2 1 3"),
        ("-n4 -c2 --gres=gpu:4 --gpu-bind=single:1", "22.05", "23.02", "0 3 0 3", "0 2 1 3"),
        ("-n1 -c2 --gres=gpu:4 --gpu-bind=closest", "25.05", "25.11", "0,1,2,3", "0,1"),
    ],
)
def test_releases_differ_and_the_newest_is_the_default(tmp_path, flags, before, since, old, new):
    node, line = two_sockets(tmp_path, 1)[0], f"srun -N1 {flags} ./app"
    assert gpus(judged(node, line, "--slurm", before)) == old.split()
    assert gpus(judged(node, line, "--slurm", since)) == gpus(judged(node, line)) == new.split()


def test_a_release_that_is_unknown_is_named():
    line = "srun -N1 -n4 -c2 ./app"
    assert any("31.05 is predicted as 26.05" in note for note in judged("polaris", line, "--slurm", "31.05")["notes"])
    for text in ("new", "24", "24.13", ""):
        assert "such as 24.11" in refusal("audit", "--node", "polaris", "--slurm", text, "--command", line)


def test_the_job_around_the_audit_counts(tmp_path):
    node = two_sockets(tmp_path, 1)[0]
    (tmp_path / "srun").write_text("#!/bin/sh\necho slurm-wlm $RELEASE\n")
    (tmp_path / "srun").chmod(0o755)
    env = {"PATH": tmp_path, "SLURM_JOB_ID": 7, "SLURM_NNODES": 1, "SLURM_NTASKS": 2, "SLURM_JOB_CPUS_PER_NODE": 12}
    env |= {"SLURM_CPUS_PER_TASK": 2, "SLURM_GPU_BIND": "map_gpu:3,0"}
    verdict = judged(node, "srun ./app", env=env | {"RELEASE": "24.11.5"})
    assert (cpus(verdict), gpus(verdict)) == (["0-1", "6-7"], ["3", "0"])
    assert cpus(judged(node, "srun ./app", env=env | {"RELEASE": "22.05.8"})) == ["0-5", "6-11"]
    assert judged(node, "#SBATCH -N1 -n3\nsrun ./app", env=env)["ranks"] == 3
