"""The default divides, and guesses nothing: the rules that take a launch to show."""

import pytest
from cgroups import inside
from launches import LAUNCHERS, MANY_CPUS, Launch, run, shell_line, unsanitized, wrapper
from support import OWN_CPUS, SHOW_RANK, column, execute, json_lines, needs_two_cpus, numbers, plan

pytestmark = unsanitized
MPICH = LAUNCHERS["mpich"]


@pytest.mark.parametrize("given", ["55-86", "55-86,167-198", "0-99"])
def test_a_job_keeps_the_cpus_that_it_was_given(given):
    launch = Launch("dgx-h100", "taskset", "-c", given, *run("dgx-h100"), env={"CUDA_VISIBLE_DEVICES": 0})
    assert (launch.cpus, launch.notes) == ([numbers(given)], "")


def test_its_ranks_divide_them_all_and_start_near_their_gpus():
    line = ["taskset", "-c", "54-85", *MPICH, "-n", 2, *run("dgx-h100")]
    launch = Launch("dgx-h100", *line, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert [len(own) for own in launch.cpus] == [16, 16] and [own[0] for own in launch.cpus] == [54, 55]


def test_a_job_with_all_cpus_moves_beside_its_gpu():
    assert Launch("polaris", *run("polaris"), env={"CUDA_VISIBLE_DEVICES": 0}).cpus == [numbers("24-31")]


def pals(job, ranks, pin, *command):
    """Shell lines that start pinned ranks as PALS would, which gives no sign of a list of CPUs."""
    told = f"PALS_APID={job} PALS_LOCAL_SIZE={ranks}"
    return [f"{told} PALS_LOCAL_RANKID={rank} taskset -c {pin(rank)} {shell_line(*command)} &" for rank in range(ranks)]


def test_a_rank_keeps_as_many_cores_as_its_own_pin_had():
    lines = pals(1, 2, lambda rank: f"{16 * rank}-{16 * rank + 15}", *run("polaris"), *SHOW_RANK)
    first, second = (
        rank["cpus"] for rank in json_lines(execute(MANY_CPUS, 64, "sh", "-c", "\n".join([*lines, "wait"])).stdout)
    )
    assert len(first) == len(second) == 16 and not set(first) & set(second)


def test_pinned_jobs_on_different_tiles_stay_apart(tmp_path):
    lines = []
    for tile in range(12):
        job = pals(tile, 4, lambda rank, tile=tile: 4 * tile + rank + 1, *run("aurora", "--wait", 60), *SHOW_RANK)
        lines += [f"export ZE_AFFINITY_MASK={tile}", *job]
    result = execute(
        MANY_CPUS, 208, "sh", "-c", "\n".join([*lines, "wait"]), env={"TILEBIND_MEETING": tmp_path / "meeting"}
    )
    cpus = {}
    for rank in json_lines(result.stdout):
        cpus.setdefault(rank["TILEBIND_DEVICE"], []).extend(rank["cpus"])
    homes = plan("aurora")
    assert {tile: sorted(own) for tile, own in cpus.items()} == dict(
        zip(column(homes, "devices"), map(numbers, column(homes, "cpus")))
    )


def test_workers_inside_a_bound_rank_divide_its_share():
    workers = [
        "sh",
        "-c",
        f'for worker in 0 1 2; do {shell_line(*run("aurora")[:-1])} --rank $worker -n 3 -- "$@"; done',
        "sh",
    ]
    launch = Launch("aurora", *MPICH, "-n", 4, *run("aurora", "--gpus-per-rank", 3), *workers)
    cpus = [cpu for own in launch.cpus for cpu in own]
    assert len(set(launch.devices)) == 12 and len(cpus) == len(set(cpus)) == 96


@pytest.mark.parametrize("job", ["PBS_JOBID", "SLURM_JOB_ID"])
def test_what_a_binding_wrote_counts_only_inside_its_job(job):
    outer = run("aurora", "--rank", 3, "-n", 12, "--num-threads", "share")
    submit = ["env", f"{job}=2", "taskset", "-c", "0-207"]
    env = {job: 1, "MKL_NUM_THREADS": 2}
    shown = execute(MANY_CPUS, 208, *outer, *submit, *run("aurora"), "env", env=env).stdout.splitlines()
    assert [line for line in shown if line.startswith(("ZE_", "MPI")) or "THREADS=" in line] == ["MKL_NUM_THREADS=2"]
    inner = Launch("aurora", *outer, *submit, *MPICH, "-n", 12, *run("aurora"), env=env)
    assert inner.is_as_planned() and inner.column("OMP_NUM_THREADS") == [None] * 12


def test_a_mask_that_the_new_jobs_scheduler_wrote_stays():
    outer = run("frontier", "--rank", 6, "-n", 8)
    submit = ["env", "SLURM_JOB_ID=2", "SLURM_JOB_GPUS=0", "ROCR_VISIBLE_DEVICES=0", "taskset", "-c", "0-127"]
    inner = Launch("frontier", *outer, *submit, *run("frontier"), env={"SLURM_JOB_ID": 1})
    assert (inner.column("ROCR_VISIBLE_DEVICES"), inner.column("HIP_VISIBLE_DEVICES")) == (["0"], [None])


@needs_two_cpus
@pytest.mark.parametrize("cgroup", ["cpuset"], indirect=True)
def test_a_cpuset_that_shrinks_during_the_meeting_stops_nothing(cgroup, tmp_path):
    (cgroup / "cpuset.mems").write_text((cgroup.parent / "cpuset.mems").read_text())
    (cgroup / "cpuset.cpus").write_text(f"{OWN_CPUS[0]},{OWN_CPUS[1]}")
    meeting = tmp_path / "meeting"
    # The first rank has looked at its CPUs once it has joined the meeting.
    shrink = f"until [ -s {meeting}/meeting-* ]; do sleep 0.01; done; echo {OWN_CPUS[1]} >{cgroup}/cpuset.cpus"
    masked = wrapper(f"[ $r = 0 ] || {{ {shrink}; }}; ZE_AFFINITY_MASK=$r exec")
    line = [*MPICH, "-n", 2, *masked, *run("pvc:1x2", "--wait", 60), *SHOW_RANK]
    ranks = json_lines(execute(*line, env={"TILEBIND_MEETING": meeting}, **inside(cgroup)).stdout)
    assert [rank["cpus"] for rank in ranks] == [[OWN_CPUS[1]]] * 2
