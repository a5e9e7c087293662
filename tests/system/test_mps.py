"""--mps, with a stand-in for NVIDIA's daemon. tests/hardware has the real one."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from launches import LAUNCHERS, MANY_CPUS, Launch, run, unsanitized, wrapper
from support import ROOT, ask, clean_environment, execute, json_lines, refusal, tilebind

pytestmark = unsanitized
MPIEXEC = LAUNCHERS["mpich"]
CONTROL = ROOT / "tests/rig/mps/nvidia-cuda-mps-control"


class Site:
    def __init__(self, folder):
        self.meeting, self.record = folder / "m", folder / "record"
        self.record.touch()
        self.env = {
            "PATH": f"{CONTROL.parent}:{os.environ['PATH']}",
            "MPS_RECORD": self.record,
            "TILEBIND_MEETING": self.meeting,
        }

    def daemons(self):
        return json_lines(self.record.read_text())

    def living(self):
        states = [Path(f"/proc/{daemon['pid']}/cmdline") for daemon in self.daemons()]
        return [state for state in states if state.exists() and state.read_text()]

    def is_tidy(self):
        return eventually(lambda: not self.living() and not list(self.meeting.glob("mps-*")))


def eventually(condition):
    for _ in range(1500):
        if condition():
            return True
        time.sleep(0.02)
    return False


@pytest.fixture
def node(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("mps"))
    yield site
    for state in site.living():
        os.kill(int(state.parent.name), signal.SIGKILL)


@pytest.fixture
def running(node):
    """A daemon that the user started on two of the GPUs."""
    node.env["CUDA_MPS_PIPE_DIRECTORY"] = node.record.parent
    subprocess.run([CONTROL, "-d"], env=clean_environment(node.env | {"CUDA_VISIBLE_DEVICES": "2,3"}), check=True)
    return node


@pytest.mark.parametrize("launcher", ["mpich", "openmpi"])
def test_each_gpu_has_a_daemon_that_ends_with_its_ranks(node, launcher):
    env = node.env | {"CUDA_VISIBLE_DEVICES": "1,3"}
    launch = Launch(
        "polaris",
        *LAUNCHERS[launcher],
        "-n",
        4,
        *run("polaris", "--mps"),
        "sh",
        "-c",
        'sleep 0.5; exec "$@"',
        "sh",
        env=env,
    )
    assert launch.devices == ["gpu3", "gpu3", "gpu1", "gpu1"] and launch.notes == ""
    assert launch.column("CUDA_VISIBLE_DEVICES") == list("0000") and launch.column("TILEBIND_DEVICE_RANK") == list(
        "0101"
    )
    masks = {daemon["folder"]: daemon["mask"] for daemon in node.daemons()}
    assert [masks[folder] for folder in launch.column("CUDA_MPS_PIPE_DIRECTORY")] == list("3311")
    assert [daemon["cpus"] for daemon in node.daemons()] == [64, 64] and node.is_tidy()


def test_ranks_that_see_each_others_gpus_have_one_daemon_for_them(node):
    launch = Launch("polaris", *MPIEXEC, "-n", 8, *run("polaris", "--mps", "--see", "job"), env=node.env)
    assert {daemon["mask"] for daemon in node.daemons()} == {"0,1,2,3"} and node.is_tidy()
    assert len(set(launch.column("CUDA_MPS_PIPE_DIRECTORY"))) == 1


def test_a_gpu_with_one_rank_has_none(node):
    launch = Launch("polaris", *MPIEXEC, "-n", 5, *run("polaris", "--mps"), env=node.env)
    assert launch.column("CUDA_MPS_PIPE_DIRECTORY").count(None) == 3 and node.is_tidy()


def test_nothing_starts_where_no_gpu_is_shared(node):
    launch = Launch("polaris", *MPIEXEC, "-n", 4, *run("polaris", "--mps"), env=node.env)
    assert launch.column("CUDA_MPS_PIPE_DIRECTORY") == [None] * 4 and node.daemons() == []


def start(node, name):
    """Two ranks that note their process and their launcher's, and wait."""
    notes = node.record.parent / name
    script = f'echo $$ $PPID "$CUDA_MPS_PIPE_DIRECTORY" >>{notes}; exec sleep 100'
    words = [MANY_CPUS, 64, *MPIEXEC, "-n", 2, *run("polaris", "--mps", "--gpus", 0), "sh", "-c", script]
    process = subprocess.Popen(
        map(str, words), env=clean_environment(node.env), stdout=subprocess.DEVNULL, start_new_session=True
    )
    assert eventually(lambda: notes.exists() and notes.read_text().count("\n") == 2)
    return process, [line.split() for line in notes.read_text().splitlines()]


def test_launches_have_a_daemon_each_however_they_end(node):
    (first, first_ranks), (second, second_ranks) = start(node, "first"), start(node, "second")
    assert first_ranks[0][2] != second_ranks[0][2] and len(node.living()) == 2
    os.kill(int(first_ranks[0][0]), signal.SIGKILL)
    first.wait(30)
    assert eventually(lambda: len(node.living()) == 1) and Path(second_ranks[0][2], "control").exists()
    os.killpg(second.pid, signal.SIGKILL)
    second.wait(30)
    assert node.is_tidy()


def keeper_of(folder):
    for held in Path("/proc").glob("[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(held) == f"{folder}/keeper":
                return int(held.parts[2])


@pytest.mark.parametrize("name", ["SIGQUIT", "SIGUSR1", "SIGXCPU", "SIGALRM", "SIGKILL"])
def test_no_signal_to_the_keeper_leaves_a_daemon_past_the_next_launch(node, name):
    launcher, ranks = start(node, "ranks")
    os.kill(keeper_of(ranks[0][2]), signal.Signals[name])
    next_launch = [*run("polaris", "-q", "--keep-cpus"), "true"]
    execute(*next_launch, env=node.env)
    assert len(node.living()) == 1
    os.killpg(launcher.pid, signal.SIGKILL)
    launcher.wait(30)
    if name == "SIGKILL":
        assert eventually(lambda: not any(Path(f"/proc/{rank[0]}/fd/0").exists() for rank in ranks)) and node.living()
        execute(*next_launch, env=node.env)
    assert node.is_tidy()


def test_a_worker_that_outlives_its_rank_keeps_the_daemon(node):
    end = node.record.parent / "end"
    worker = f"(until [ -e {end} ]; do sleep 0.05; done) </dev/null >/dev/null 2>&1 &"
    line = [*run("polaris", "-q", "--keep-cpus", "--mps", "--gpus", 0), "sh", "-c", worker]
    execute(*LAUNCHERS["openmpi"], "-n", 2, *line[:-3], "setsid", *line[-3:], env=node.env)
    time.sleep(0.5)
    living = node.living()
    end.touch()
    assert living and node.is_tidy()


@pytest.mark.slow
@pytest.mark.parametrize(("command", "status"), [("get_server_list", 125), ("quit", 0)])
def test_a_daemon_that_hangs_costs_a_bounded_wait_and_is_ended(node, command, status):
    line = [*MPIEXEC, "-n", 2, *run("polaris", "-q", "--keep-cpus", "--mps", "--gpus", 0), "true"]
    result = execute(*line, env=node.env | {"MPS_HANGS": command}, status=status)
    assert ("no answer in 10 s" in result.stderr) == (status == 125) and node.is_tidy()


def test_a_daemon_that_fails_stops_the_launch(node):
    launch = Launch(
        "polaris", *MPIEXEC, "-n", 8, *run("polaris", "--mps"), env=node.env | {"MPS_FAILS": "no driver"}, status=125
    )
    assert launch.ranks == [] and "the MPS daemon did not start (no driver)" in launch.notes and node.is_tidy()


def test_a_running_daemon_is_used_and_left_running(running):
    launch = Launch("polaris", *MPIEXEC, "-n", 4, *run("polaris", "--mps"), env=running.env)
    assert launch.devices == ["gpu3", "gpu3", "gpu2", "gpu2"] and launch.column("CUDA_VISIBLE_DEVICES") == list("1100")
    assert len(running.daemons()) == 1 and len(running.living()) == 1


def test_a_clients_numbers_count_inside_the_daemons_gpus(running):
    launch = Launch(
        "polaris",
        *MPIEXEC,
        "-n",
        2,
        *wrapper("CUDA_VISIBLE_DEVICES=$r"),
        *run("polaris"),
        *run("polaris", "--mem", "none"),
        env=running.env,
    )
    assert launch.devices == ["gpu2", "gpu3"] and launch.column("CUDA_VISIBLE_DEVICES") == ["0", "1"]
    assert [cpus[0] for cpus in launch.cpus] == [8, 0]
    said = tilebind("explain", "--node", "polaris", env=running.env | {"CUDA_VISIBLE_DEVICES": "1"}).stdout
    assert "it offers only gpu2, gpu3" in said and "left with gpu3" in said
    lacking = ask("explain", "--node", "polaris", env=running.env | {"CUDA_VISIBLE_DEVICES": "2"}, status=1)
    assert lacking["findings"] != []


def test_explain_names_a_folder_without_a_daemon(tmp_path):
    said = ask("explain", "--node", "polaris", env={"CUDA_MPS_PIPE_DIRECTORY": tmp_path}, status=1)
    assert [finding["kind"] for finding in said["findings"]] == ["no_mps_daemon"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-n 49 --gpus 0", "start at most 48 ranks"),
        ("-n 8 --masks numbers", "drop --masks numbers"),
        ("-n 8 --part any", "--part any"),
        ("-n 8 --grant rank", "needs the ranks of a node to meet"),
        ("-n 8", "start them with a launcher"),
    ],
)
def test_what_cannot_be_served_is_refused(node, options, words):
    line = ["run", "--node", "polaris", "--keep-cpus", "--mps", "--rank", 0, *options.split(), "--", "true"]
    assert words in refusal(*line, env=node.env, status=125) and node.daemons() == []


def test_ranks_that_stay_away_are_an_error(node):
    line = [*MPIEXEC, "-n", 7, *run("polaris", "--mps", "--wait", 0.5), "true", ":", "-n", 1, "true"]
    assert "did not come" in execute(MANY_CPUS, 64, *line, env=node.env, status=125).stderr and node.daemons() == []


def test_it_is_never_a_default(node):
    launch = Launch("polaris", *MPIEXEC, "-n", 8, *run("polaris"), env=node.env | {"TILEBIND_OPTIONS": "--mps"})
    assert launch.notes.count("must be typed") == 1 and node.daemons() == []


@pytest.mark.parametrize(
    ("line", "is_named"),
    [("-n 8 tilebind run", True), ("-n 8 tilebind run --mps", False), ("-n 4 tilebind run", False)],
)
def test_the_audit_names_it_where_ranks_share_a_gpu(line, is_named):
    said = tilebind("audit", "--node", "polaris", "--command", f"mpiexec.mpich {line} -- ./app")
    assert ("--mps` starts one" in said.stderr) == is_named
