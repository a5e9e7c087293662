"""`tilebind tune` under real launchers, on one node and on several."""

import json
import os
import re

import pytest
from launches import CPUS_OF, MANY_CPUS, OPEN_MPI, every_mpi, run, shell_line, unsanitized
from slurm_rig import PRETEND_SLURM, RELEASES, release_variables
from support import ROOT, TILEBIND, execute
from tuning import BEST, SCORE, log_of, processes_with, program, statuses, tuned

TWO_HOSTS = ROOT / "tests" / "rig" / "two-hosts"
ON_BOTH = ["mpiexec.openmpi", "-H", "localhost,second", "-n", 2, "--bind-to", "none", TILEBIND, "run", "--"]
SHOW = 'echo "got $(hostname) threads=$NUMBA_NUM_THREADS heap=$MALLOC_MMAP_MAX_ places=$OMP_PROC_BIND"'
WORKER = f"1002.{os.getpid()}"
STALL = f'[ -z "$OMP_PLACES" ] || {{ touch hangs; sleep {WORKER} & sleep {WORKER}; }}'
# Sends the tuner Ctrl-C once a rank hangs.
INTERRUPT = ["sh", "-c", '"$@" & until [ -e hangs ]; do sleep 0.1; done; kill -INT $!; wait $!', "sh"]


def assert_every_rank_gets_each_setting(folder, answer, ranks):
    for options, effect in (
        ("--num-threads 1", "threads=1"),
        ("--keep-heap", "heap=0"),
        ("--threads close", "places=close"),
    ):
        assert log_of(folder, answer, options).count(effect) == ranks
    assert log_of(folder, answer, "--off").count("threads= heap= places=\n") == ranks


@unsanitized
@every_mpi
def test_every_rank_gets_each_setting_from_inside_a_script(tmp_path, mpiexec):
    script = tmp_path / "job.sh"
    script.write_text(
        "export TILEBIND_OPTIONS=verbose\n"
        f"{shell_line(*mpiexec, '-n', 4, *run('polaris'), *program(SHOW))} >out 2>&1\ncat out\n"
    )
    answer = tuned(tmp_path, *SCORE, "--", "bash", script, under=[MANY_CPUS, CPUS_OF["polaris"]])
    assert answer["best"]["options"] == BEST and answer["notes"] == []
    assert_every_rank_gets_each_setting(tmp_path, answer, 4)


@unsanitized
@pytest.mark.parametrize(
    ("node", "ranks", "tried", "left_out"),
    [
        (
            "aurora",
            12,
            ["--share-cores", "--smt", "--mem prefer-hbm", "--see by-rank"],
            ["--see job", "--mps", "--mem interleave"],
        ),
        # The site allows one thread of each core, and the node has no fast memory.
        ("frontier", 8, ["--mem local", "--see by-rank"], ["--smt", "--no-share-cores", "--mem prefer-hbm"]),
        # The only rank keeps every GPU and CPU.
        ("polaris", 1, ["--mem interleave"], ["--smt", "--keep-cpus", "--share-cores", "--see by-rank", "--see job"]),
    ],
)
def test_it_tries_only_what_changes_a_share(tmp_path, node, ranks, tried, left_out):
    command = [*OPEN_MPI, "-n", ranks, *run(node), "echo", "rate 5"]
    rows = statuses(tuned(tmp_path, *SCORE, "--", *command, under=[MANY_CPUS, CPUS_OF[node]]))
    assert set(tried) <= set(rows) and not set(left_out) & set(rows)


def test_a_rank_that_cannot_reach_the_folder_answers_through_its_output(tmp_path):
    hidden = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs none {tmp_path} && exec "$@"', "sh"]
    assert tuned(tmp_path, *SCORE, "--", *hidden, TILEBIND, "run", "--", *program())["best"]["options"] == BEST


@pytest.mark.slow
def test_two_hosts_of_open_mpi_get_each_setting_and_keep_nothing_of_a_stall(tmp_path):
    answer = tuned(tmp_path, *SCORE, "--", *ON_BOTH, *program(f"{SHOW}; {STALL}"), under=[TWO_HOSTS])
    assert answer["best"]["options"] == BEST and statuses(answer)["--threads close"] == "stalled"
    assert_every_rank_gets_each_setting(tmp_path, answer, 2)
    assert "got second threads=1 heap=0" in log_of(tmp_path, answer, BEST)


@pytest.mark.slow
def test_two_hosts_keep_nothing_of_an_interrupt(tmp_path):
    result = execute(
        TWO_HOSTS, *INTERRUPT, TILEBIND, "tune", *SCORE, "--", *ON_BOTH, *program(STALL), cwd=tmp_path, status=130
    )
    assert "interrupted" in result.stderr


def in_allocation(release, folder, *command, **options):
    """The output of a command in a job of two nodes, which must leave no step."""
    then_list_steps = [
        "sh",
        "-c",
        '"$@"; status=$?; echo "steps: $(squeue -hs -o %i | grep -c "\\.[0-9]")" >&2; exit $status',
        "sh",
    ]
    job = ["salloc", "-Q", "-N2", "-n4", "--gpus-per-node=2", *then_list_steps, *command]
    result = execute(*PRETEND_SLURM, *job, env=release_variables(release), cwd=folder, **options)
    assert "steps: 0" in result.stderr and processes_with(WORKER) == []
    return result


@pytest.mark.slow
@pytest.mark.parametrize(("release", "export"), zip([RELEASES[0], RELEASES[-1]], ["NONE", "ALL"], strict=True))
def test_every_task_of_slurm_gets_each_setting_and_no_step_is_left(tmp_path, release, export):
    step = ["srun", f"--export={export}", TILEBIND, "run", "--", "/bin/sh", *program(f"{SHOW}; {STALL}")[1:]]
    answer = json.loads(in_allocation(release, tmp_path, TILEBIND, "tune", "--json", *SCORE, "--", *step).stdout)
    assert statuses(answer)["--threads close"] == "stalled" and "--keep-heap" in answer["best"]["options"]
    assert log_of(tmp_path, answer, "--keep-heap").count("heap=0") == 4
    assert log_of(tmp_path, answer, "--threads close").count("places=close") == 4

    (tmp_path / "hangs").unlink()
    result = in_allocation(release, tmp_path, *INTERRUPT, TILEBIND, "tune", *SCORE, "--", *step, status=130)
    assert re.search(r"^--keep-heap ", result.stdout, re.M)
