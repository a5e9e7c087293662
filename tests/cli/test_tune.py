"""`tilebind tune` on one rank, and `--keep-heap`."""

import os
import pty
import re
import signal
import subprocess

import pytest
from support import TILEBIND, ask, clean_environment, refusal, tilebind
from tuning import BEST, SCORE, interrupted, log_of, processes_with, program, statuses, tuned

RUN = ["--", TILEBIND, "run", "--"]
HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


def heap_of(*options, env=None):
    variables = ask("run", "--dry-run", *options, env=env)["env"]
    return {name: variables[name] for name in HEAP if name in variables}


def test_the_heap_is_kept_only_if_asked_and_a_default_yields_to_the_user():
    assert heap_of() == {}
    assert heap_of("--keep-heap") == heap_of(env={"TILEBIND_OPTIONS": "keep-heap"}) == HEAP
    assert heap_of(env={"TILEBIND_OPTIONS": "keep-heap", "MALLOC_TRIM_THRESHOLD_": 4096}) == {}


def test_it_combines_the_options_that_gain(tmp_path):
    answer = tuned(tmp_path, *SCORE, *RUN, *program())
    assert answer["best"] == {"options": BEST, "gain_over_default": 6, "gain_over_alone": 6}
    assert [trial["options"] for trial in answer["trials"][:2]] == ["", "--off"]
    assert answer["trials"][0]["scores"] == [10] * 3
    assert sum(len(trial["scores"]) for trial in answer["trials"]) <= 20
    assert {path.suffix for path in tmp_path.glob("*/*")} == {".log"}


def test_the_table_has_a_bar_for_each_setting_and_the_options_to_add(tmp_path):
    result = tilebind("tune", *SCORE, *RUN, *program("echo private"), cwd=tmp_path)
    assert re.search(rf"^{BEST} +3 +60.0 +60.0 to 60.0 +\d+ MiB +#{{20}}$", result.stdout, re.M)
    assert re.search(r"^the default .* #{3}$", result.stdout, re.M)
    assert f"Add `{BEST}` to `tilebind run`" in result.stdout and "6.00 times as fast as the default" in result.stdout
    assert "private" not in result.stdout + result.stderr


def test_a_terminal_shows_the_time_left(tmp_path):
    ours, theirs = pty.openpty()
    words = [str(word) for word in (TILEBIND, "tune", *SCORE, *RUN, *program("sleep 0.05"))]
    with subprocess.Popen(words, cwd=tmp_path, env=clean_environment(), stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        while b"output is in" not in shown:
            shown += os.read(ours, 65536)
    assert re.search(r"\r\x1b\[Krun 2, --off .*; about \d+ s left", shown.decode()) and "█" * 20 in shown.decode()


def test_a_program_that_nothing_changes_keeps_the_default(tmp_path):
    answer = tuned(tmp_path, *SCORE, *RUN, "echo", "rate 1,250.5")
    assert answer["best"] == {"options": "", "gain_over_default": 1, "gain_over_alone": 1}


def test_without_a_pattern_the_score_is_the_time(tmp_path):
    answer = tuned(tmp_path, "--", TILEBIND, "run", "--off", "--", "sleep", 0.05)
    assert all(score >= 0.05 for trial in answer["trials"] for score in trial["scores"])
    assert statuses(answer) == {"": "ok", "--off": "ok"}


@pytest.mark.parametrize(
    ("typed", "env"), [(["--num-threads", "keep"], {}), ([], {"TILEBIND_OPTIONS": "num-threads=keep"})]
)
def test_an_option_that_the_user_set_stays(tmp_path, typed, env):
    answer = tuned(tmp_path, *SCORE, "--", TILEBIND, "run", *typed, "--", *program(), env=env)
    assert answer["best"]["options"] == "--keep-heap"
    assert not any("num-threads" in options for options in statuses(answer))


def test_a_default_of_the_site_is_tried_against(tmp_path):
    (tmp_path / "site.conf").write_text("num-threads = keep\n")
    answer = tuned(tmp_path, *SCORE, *RUN, *program(), env={"TILEBIND_CONFIG": tmp_path / "site.conf"})
    assert answer["best"]["options"] == BEST


def test_what_fails_or_stalls_is_a_row_with_its_log_and_leaves_nothing(tmp_path):
    worker = f"sleep 1000.{os.getpid()}"
    faults = f"""[ -z "$MALLOC_MMAP_MAX_" ] || {{ echo rate 900; echo out of memory; exit 3; }}
        [ -z "$OMP_PLACES" ] || {{ echo rate 900; setsid {worker} & {worker}; }}"""
    answer = tuned(tmp_path, *SCORE, *RUN, *program(faults))
    assert (statuses(answer)["--keep-heap"], statuses(answer)["--threads close"]) == ("failed", "stalled")
    assert answer["best"]["options"] == "--num-threads 1"
    assert "out of memory" in log_of(tmp_path, answer, "--keep-heap")
    assert processes_with(worker.split()[1]) == []


def test_for_ends_each_run_and_a_hang_after_a_fast_start_does_not_win(tmp_path):
    job = '[ -z "$MALLOC_MMAP_MAX_" ] || { echo rate 900; sleep 1000; }; while printf "rate 5\\r"; do sleep 0.02; done'
    answer = tuned(
        tmp_path,
        *SCORE,
        "--for",
        "1",
        "--",
        TILEBIND,
        "run",
        "--keep-cpus",
        "--num-threads=keep",
        "--",
        "sh",
        "-c",
        job,
    )
    assert statuses(answer) == {"": "ok", "--off": "ok", "--keep-heap": "stalled"}
    assert answer["best"]["options"] == ""


def test_each_run_reads_an_input_file_from_its_start(tmp_path):
    (tmp_path / "input").write_text("rate 7\n")
    with (tmp_path / "input").open() as file:
        answer = tuned(tmp_path, *SCORE, *RUN, "cat", stdin=file)
    assert {score for trial in answer["trials"] for score in trial["scores"]} == {7}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_ends_the_run_and_prints_what_is_known(tmp_path, number):
    worker = f"sleep 1001.{os.getpid()}"
    hang = f'[ -z "$MALLOC_MMAP_MAX_" ] || {{ (setsid {worker} &); touch hangs; {worker}; }}'
    status, output = interrupted(tmp_path, *SCORE, *RUN, *program(hang), once=tmp_path / "hangs", number=number)
    assert status == 128 + number and "interrupted" in output
    assert re.search(r"^--num-threads 1 .* 30.0 ", output, re.M) and "Add `" not in output
    assert processes_with(worker.split()[1]) == []


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([], 2, "no command was given"),
        (
            ["--", "true"],
            2,
            "no rank of this command uses tilebind, so there is nothing to tune; put `tilebind run --`",
        ),
        (["--", "echo", "torchrun", "x.py"], 2, "PYTHON_EXEC=tilebind-python"),
        (["--", "./nowhere"], 1, "fails by itself: it ended with status 127 after .*nowhere"),
        ([*SCORE, *RUN, "echo", "speed 5"], 2, "printed no figure that --score .* matches; .*01-default.log"),
        ([*SCORE, *RUN, "echo", "rate 0"], 2, "no figure above 0"),
        (["--score", "(a", *RUN, "true"], 2, "is no regular expression"),
        (["--score", "(a)(b)", *RUN, "true"], 2, "needs one group"),
        (["--for", "5", *RUN, "true"], 2, "needs --score"),
        (["--budget", "soon", *RUN, "true"], 2, "--budget cannot be 'soon'"),
        (["--budget", "0.2", *RUN, "sleep", "100"], 1, "--budget 0.2 is too small"),
        (["--logs", "/dev/null/logs", *RUN, "true"], 2, "--logs '/dev/null/logs' cannot be made"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, status, said):
    assert re.search(said, refusal("tune", "--quiet", *arguments, status=status, cwd=tmp_path))


def test_a_command_that_fails_without_tilebind_too_has_no_answer(tmp_path):
    result = tilebind("tune", *RUN, "sh", "-c", "echo no input; exit 4", status=1, cwd=tmp_path)
    assert "fails by itself: it ended with status 4 after 'no input'; see tilebind-tune-" in result.stderr
    assert len(re.findall(r" failed +see tilebind-tune-.*log", result.stdout)) == 2


def test_a_budget_for_too_few_runs_says_how_much_it_takes(tmp_path):
    result = tilebind("tune", "--budget", "3", *RUN, "sleep", "0.6", status=1, cwd=tmp_path)
    assert re.search(r"--budget 3 is too small for an answer: a run takes .* so give about \d+ s", result.stderr)
