"""Jobs for `tilebind tune` whose score follows from their binding, so that no clock decides a test."""

import json
import signal
import subprocess
import time
from pathlib import Path

from support import TILEBIND, clean_environment, execute

SCORE = ["--score", "rate ([0-9.]+)"]
# One thread triples its rate, and the kept heap doubles it.
RATE = 'r=10; [ "$NUMBA_NUM_THREADS" != 1 ] || r=$((r * 3)); [ -z "$MALLOC_MMAP_MAX_" ] || r=$((r * 2)); echo "rate $r"'
BEST = "--num-threads 1 --keep-heap"


def program(before=""):
    return ["sh", "-c", f"{before}\n{RATE}"]


def tuned(folder, *arguments, under=(), **options):
    result = execute(*under, TILEBIND, "tune", "--json", *arguments, cwd=folder, **options)
    return json.loads(result.stdout)


def statuses(answer):
    return {trial["options"]: trial["status"] for trial in answer["trials"]}


def log_of(folder, answer, options):
    (trial,) = (trial for trial in answer["trials"] if trial["options"] == options)
    return (folder / trial["logs"][0]).read_text()


def processes_with(word):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if word in (process / "cmdline").read_text(errors="replace"):
                found.append(process.name)
        except OSError:
            continue
    return found


def interrupted(folder, *arguments, once, number=signal.SIGINT):
    """The status and the output of a tuner that gets a signal once this file exists."""
    words = [str(word) for word in (TILEBIND, "tune", *arguments)]
    with subprocess.Popen(
        words, cwd=folder, env=clean_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as tuner:
        while not once.exists():
            assert tuner.poll() is None, tuner.stdout.read()
            time.sleep(0.02)
        tuner.send_signal(number)
        output = tuner.communicate(timeout=60)[0]
    return tuner.returncode, output
