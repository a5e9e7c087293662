"""`--part any`: independent tasks that share a node."""

import shutil
import signal
import subprocess

import pytest
from farm import overlaps, run_farm
from launches import TORCH, Launch, needs_torch, run, shell_line, wrapper
from support import MPIEXEC, clean_environment, execute, numbers, plan, write_node

TILES = ["gpu0.0", "gpu0.1", "gpu1.0", "gpu1.1"]
ANY = run("pvc:2x2", "-q", "--part", "any")
HOLD = ["sh", "-c", "echo $TILEBIND_DEVICE; read -r _"]


@pytest.fixture
def env(tmp_path):
    return {"TILEBIND_MEETING": tmp_path / "farm"}


@pytest.fixture
def start(env):
    """Starts a task that says its device and holds it until its input ends."""
    tasks = []

    def start(*command, **variables):
        words = [str(word) for word in command]
        tasks.append(
            subprocess.Popen(
                words, env=clean_environment(env | variables), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        )
        return tasks[-1]

    yield start
    for task in tasks:
        task.stdin.close()
    for task in tasks:
        task.wait(60)
        task.stdout.close()


def said(task):
    return task.stdout.readline().strip()


@pytest.mark.slow
def test_500_tasks_with_kills_never_share_a_device(tmp_path):
    spans = run_farm(tmp_path, 500, 0.02)
    assert sorted(spans) == TILES and sum(map(len, spans.values())) == 500 and overlaps(spans) == 0


def test_without_the_option_they_would(tmp_path):
    assert overlaps(run_farm(tmp_path, 8, 0.3, options=["--node", "pvc:2x2", "-q"])) > 0


def test_a_task_waits_until_a_part_is_free_however_its_holder_ends(start):
    holders = {said(task): task for task in [start(*ANY, *HOLD) for _ in TILES]}
    assert sorted(holders) == TILES
    waiting = start(*ANY, *HOLD)
    holders["gpu1.0"].kill()
    assert said(waiting) == "gpu1.0"


def test_farms_of_other_sizes_and_masks_keep_out_of_each_others_way(start):
    assert said(start(*ANY, *HOLD, ZE_AFFINITY_MASK="1")) == "gpu0.1"
    assert said(start(*run("pvc:2x2", "--part", "any/2", "--fill"), *HOLD)) == "gpu1.0,gpu1.1"
    assert said(start(*ANY, *HOLD)) == "gpu0.0"


def test_slices_of_two_sizes_keep_out_of_each_others_way(start):
    assert said(start(*run("pvc:1x2", "-q", "--per", "slice", "--part", "any"), *HOLD)) == "gpu0.0.0"
    assert said(start(*run("pvc:1x2", "-q", "--per", "slice", "--part", "any/8"), *HOLD)) == "gpu0.0.2"


def test_a_task_gets_its_parts_cores_and_nic(start, env):
    said(start(*run("aurora", "--keep-cpus", "--part", "any"), *HOLD))
    [got], [share] = (
        Launch("aurora", *run("aurora", "--part", "any"), env=env).ranks,
        plan("aurora", "-n", 1, "--part", "1/12"),
    )
    assert (got["TILEBIND_PART"], got["cpus"], got["TILEBIND_NIC"]) == ("1/12", numbers(share["cpus"]), share["nic"])


def test_the_lock_is_the_only_descriptor_and_a_farm_can_run_inside_a_part(env):
    listing = ["ls", "/proc/self/fd"]
    assert len(execute(*ANY, *listing, env=env).stdout.split()) == len(execute(*listing).stdout.split()) + 1
    outer = run("pvc:2x2", "--part", "any/2", "--fill")
    assert execute(*outer, *ANY, "printenv", "TILEBIND_PART", "TILEBIND_DEVICE", env=env).stdout.split() == [
        "0/2,0/2",
        "gpu0.0",
    ]


@pytest.mark.parametrize(
    "mpiexec", [MPIEXEC["mpich"], [*MPIEXEC["openmpi"], "--oversubscribe"]], ids=["mpich", "openmpi"]
)
def test_the_ranks_of_a_launch_take_one_part_and_hold_it_until_the_last_ends(mpiexec, start, tmp_path):
    holders = {said(task): task for task in [start(*ANY, *HOLD) for _ in TILES]}
    last = 'echo $TILEBIND_DEVICE; [ "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}" = 0 ] || '
    last += f"until [ -e {tmp_path}/end ]; do sleep 0.05; done"
    launch = start(*mpiexec, "-n", 3, *run("pvc:2x2", "-q", "--part", "any", "--wait", 2), "sh", "-c", last)
    with pytest.raises(subprocess.TimeoutExpired):
        launch.wait(3)
    holders["gpu0.1"].kill()
    assert [said(launch) for _ in range(3)] == ["gpu0.1"] * 3
    holders["gpu1.1"].kill()
    assert said(start(*ANY, *HOLD)) == "gpu1.1"
    (tmp_path / "end").touch()
    assert said(start(*ANY, *HOLD)) == "gpu0.1"


def barrier_task(folder):
    """Says its device, and ends once four tasks have."""
    return shell_line(
        *ANY,
        "sh",
        "-c",
        f"touch {folder}/on-$TILEBIND_DEVICE; until [ $(ls {folder} | grep -c on-) = 4 ]; do sleep 0.05; done",
    )


@pytest.mark.slow
def test_gnu_parallel(env, tmp_path):
    execute("parallel", "-j6", input=f"{barrier_task(tmp_path)}\n" * 8, env=env)
    assert sorted(path.name[3:] for path in tmp_path.glob("on-*")) == TILES


PARSL = """
import parsl, sys
from parsl.executors import HighThroughputExecutor

@parsl.bash_app
def task(line):
    return line

pool = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=4, cores_per_worker=0.25, encrypted=False)
with parsl.load(parsl.Config([pool])):
    for line in sys.argv[1:]:
        for future in [task(line) for _ in range(4)]:
            future.result()
"""


@pytest.mark.slow
@needs_torch
def test_parsl(env, tmp_path):
    """Its workers can take any part, or each the share of its own number."""
    folders = [tmp_path / name for name in ("any", "numbered")]
    for folder in folders:
        folder.mkdir()
    lines = [barrier_task(folders[0]), barrier_task(folders[1]).replace(" --part any", "")]
    execute(f"{TORCH}/bin/python", "-c", PARSL, *lines, env=env | {"PATH": f"{TORCH}/bin:/usr/bin:/bin"}, cwd=tmp_path)
    assert [sorted(path.name[3:] for path in folder.glob("on-*")) for folder in folders] == [TILES, TILES]


def test_parts_that_share_a_device_keep_off_one_that_is_held_whole(start):
    assert said(start(*ANY, *HOLD)) == "gpu0.0"
    halves = [said(start(*run("pvc:2x2", "-q", "--part", "any/8"), *HOLD)) for _ in range(3)]
    assert sorted(map(halves.count, set(halves))) in ([1, 2], [1, 1, 1]) and "gpu0.0" not in halves
    if free := set(TILES) - {"gpu0.0", *halves}:
        assert said(start(*ANY, *HOLD)) in free


def test_farms_under_different_masks_get_different_cores(env):
    def cores(mask):
        return Launch("dgx-h100", *run("dgx-h100", "--part", "any"), env=env | {"CUDA_VISIBLE_DEVICES": mask}).cpus

    assert (cores("0,1"), cores("2,3")) == ([numbers("0-13")], [numbers("28-41")])


def test_farms_of_two_sizes_on_a_node_without_gpus(start, tmp_path):
    node, hold = write_node(tmp_path, []), ["sh", "-c", "echo $TILEBIND_PART; read -r _"]
    parts = [said(start(*run(node, "-q", "--keep-cpus", "--part", size), *hold)) for size in ("any/2", "any")]
    assert parts == ["0/2", "2/4"]


def test_a_slow_rank_joins_its_launchs_part(start, tmp_path):
    said(start(*ANY, *HOLD))
    script = f"echo $TILEBIND_PART; touch {tmp_path}/$PMI_RANK; until [ -e {tmp_path}/3 ]; do sleep 0.05; done"
    slow = wrapper(f"while ((r == 3)) && [ ! -e {tmp_path}/0 ]; do sleep 0.05; done; exec")
    launch = start(
        *MPIEXEC["mpich"], "-n", 4, *slow, *run("pvc:2x2", "-q", "--part", "any", "--wait", 0.1), "sh", "-c", script
    )
    assert [said(launch) for _ in range(4)] == ["1/4"] * 4 and launch.wait(60) == 0


def test_a_large_task_gets_its_turn_among_small_ones(start):
    holders = {said(task): task for task in [start(*ANY, *HOLD) for _ in TILES]}
    large = start("sh", "-c", 'exec "$@" 2>&1', "sh", *run("pvc:2x2", "--part", "any/2", "--fill", "--verbose"), *HOLD)
    assert "waits" in said(large)
    small = start("sh", "-c", 'exec "$@" 2>&1', "sh", *run("pvc:2x2", "-q", "--part", "any", "--verbose"), *HOLD)
    assert "waits" in said(small)
    holders["gpu1.0"].kill()
    with pytest.raises(subprocess.TimeoutExpired):
        small.wait(0.3)
    holders["gpu1.1"].kill()
    assert "gpu1.0,gpu1.1" in said(large)


def test_a_dry_run_does_not_wait(start, env):
    assert sorted(said(start(*ANY, *HOLD)) for _ in TILES) == TILES
    assert "would wait" in execute(*run("pvc:2x2", "--part", "any", "--dry-run"), env=env, timeout=30).stderr


def test_a_stopped_task_that_waits_keeps_no_part_idle(start, env):
    holders = {said(task): task for task in [start(*ANY, *HOLD) for _ in TILES]}
    stopped = start("sh", "-c", 'exec "$@" 2>&1', "sh", *run("pvc:2x2", "-q", "--part", "any", "--verbose"), *HOLD)
    assert "waits" in said(stopped)
    stopped.send_signal(signal.SIGSTOP)
    try:
        holders["gpu1.0"].kill()
        assert execute(*ANY, "printenv", "TILEBIND_DEVICE", env=env, timeout=30).stdout == "gpu1.0\n"
    finally:
        stopped.kill()


def test_a_farm_outlives_the_removal_of_its_folder(start, env):
    taken = []
    for _ in TILES:
        taken.append(said(start(*ANY, *HOLD)))
        shutil.rmtree(env["TILEBIND_MEETING"])
    assert sorted(taken) == TILES
    assert "would wait" in execute(*run("pvc:2x2", "--part", "any", "--dry-run"), env=env).stderr
