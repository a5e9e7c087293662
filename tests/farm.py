"""A farm of short tasks under xargs, some of which are killed."""

import itertools
import random

from support import TILEBIND, execute

# A task logs when it starts and ends. One that is to be killed logs that moment as its end.
TASK = """
start=$EPOCHREALTIME
read -rt "$1" <> <(:)
echo "$TILEBIND_DEVICE $start $EPOCHREALTIME"
[[ $2 == ends ]] || kill -KILL $$
"""


def run_farm(folder, tasks, seconds, workers=24, options=("--node", "pvc:2x2", "--part", "any")):
    """By device: when each of its tasks ran."""
    chance = random.Random(1)
    lines = [
        f"{seconds * chance.random():.3f} dies" if chance.random() < 0.1 else f"{seconds} ends" for _ in range(tasks)
    ]
    # xargs would stop at a task that a signal ended.
    task = ["sh", "-c", '"$@"; true', "sh", TILEBIND, "run", *options, "--", "bash", "-c", TASK, "task"]
    output = execute(
        "xargs",
        f"-P{workers}",
        "-L1",
        *task,
        input="\n".join(lines),
        env={"TILEBIND_MEETING": folder / "farm"},
        timeout=600,
    ).stdout
    spans = {}
    for device, start, end in map(str.split, output.splitlines()):
        spans.setdefault(device, []).append((float(start), float(end)))
    return {device: sorted(own) for device, own in spans.items()}


def overlaps(spans):
    return sum(later[0] < earlier[1] for own in spans.values() for earlier, later in itertools.pairwise(own))


def busy_part(spans):
    every = [span for own in spans.values() for span in own]
    whole = max(end for _, end in every) - min(start for start, _ in every)
    return sum(end - start for start, end in every) / whole / len(spans)
