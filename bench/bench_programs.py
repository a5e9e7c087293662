"""Real programs under their launcher alone, the default, the usual recipe and the choice of `tilebind tune`.

BENCH_ROWS is a pattern for the rows to measure, and BENCH_ROUNDS says how often each column is timed.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from rates import DRIVER, OPEN_MPI, PROGRAMS, ROUNDS, contained, has_gpu, rate, spread, with_own_start
from support import TILEBIND, execute
from timing import Command, row

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--no-python"]
STALL_COUNTS_AS = 0.1  # Of the launcher alone.
LEADERS = 4  # Of all combinations, after one run of each.


@dataclass(frozen=True)
class Launch:
    program: str
    launcher: str
    ranks: int
    is_searched_whole: bool = False

    def __str__(self) -> str:
        return f"{self.program}, {self.ranks} of {self.launcher}" if self.launcher else f"{self.program}, no launcher"

    def line(self, binder: Command) -> Command:
        launchers = {
            "Open MPI": [*OPEN_MPI, self.ranks],
            "torchrun": [*TORCHRUN, f"--nproc-per-node={self.ranks}", "--"],
        }
        file, kind = self.program.split()
        return [*launchers.get(self.launcher, []), *binder, sys.executable, PROGRAMS / file, kind]

    def rate(self, binder: Command) -> float:
        return rate(self.line(binder), self.ranks)


LAUNCHES = [
    Launch("pools.py pool", "", 1, is_searched_whole=True),
    Launch("pools.py pool", "Open MPI", 4),
    Launch("pools.py solve", "Open MPI", 2, is_searched_whole=True),
    Launch("pools.py first", "Open MPI", 4),
    Launch("pools.py search", "Open MPI", 4),
    Launch("pools.py forked", "Open MPI", 2),
    Launch("pools.py offload", "torchrun", 4),
    Launch("step.py inline", "Open MPI", 2),
    Launch("step.py numpy", "Open MPI", 4),
    Launch("libraries.py onnxruntime", "Open MPI", 4, is_searched_whole=True),
    Launch("libraries.py numba", "Open MPI", 2),
    Launch("libraries.py pyarrow", "Open MPI", 4, is_searched_whole=True),
    Launch("libraries.py cupy", "Open MPI", 8),
]


def usual_recipe(ranks: int) -> Command:
    """Equal runs of CPUs, with a thread for each."""
    cpus = sorted(os.sched_getaffinity(0))
    each = len(cpus) // ranks
    cases = "".join(f"{rank}) cpus={','.join(map(str, cpus[rank * each :][:each]))};; " for rank in range(ranks))
    pin = f'case ${{LOCAL_RANK:-${{OMPI_COMM_WORLD_LOCAL_RANK:-0}}}} in {cases}esac; exec taskset -c $cpus "$@"'
    return ["env", f"OMP_NUM_THREADS={each}", "sh", "-c", pin, "sh"]


def run_with(options: tuple[str, ...]) -> Command:
    return [TILEBIND, "run", *" ".join(options).split(), "--"]


def tuned(launch: Launch, folder: Path) -> dict:
    command = with_own_start(launch.line(run_with(())), launch.ranks)
    tune = [TILEBIND, "tune", "--json", "--logs", folder, "--score", "rate ([0-9.]+)", "--", *command]
    return json.loads(execute(*contained(tune), env=DRIVER, timeout=600).stdout)


def in_turns(launch: Launch, binders: dict[str, Command], rounds: int = ROUNDS) -> dict[str, list[float]]:
    """The order turns round, to even out any drift. Equal columns are timed once, and a stall is not repeated."""
    rates: dict[tuple, list[float]] = {tuple(binder): [] for binder in binders.values()}
    for turn in range(rounds):
        for binder in list(rates)[:: -1 if turn % 2 else 1]:
            if rates[binder] != [0]:
                rates[binder].append(launch.rate(binder))
    return {name: rates[tuple(binder)] for name, binder in binders.items()}


def contradict(options: tuple[str, ...]) -> bool:
    return execute(TILEBIND, "plan", "-n", 1, *" ".join(options).split(), status=None).returncode != 0


def compare_with_all(launch: Launch, tuning: dict, chosen: tuple[str, ...]) -> None:
    """The best of many single runs is mostly the luckiest. So the leaders race, and their winner is timed afresh."""
    singles = {trial["options"] for trial in tuning["trials"] if trial["options"].count("--") == 1}
    kinds = [
        "--num-threads share|--num-threads 1|--threads close",
        "--keep-heap",
        "--share-cores|--no-share-cores|--keep-cpus",
    ]
    choices = [["", *filter(re.compile(kind).fullmatch, sorted(singles))] for kind in kinds]
    combinations = [tuple(filter(None, options)) for options in itertools.product(*choices)]
    combinations = [options for options in combinations if not contradict(options)]
    leaders = sorted(combinations, key=lambda options: launch.rate(run_with(options)))[-LEADERS:]
    race = in_turns(launch, {" ".join(options): run_with(options) for options in leaders}, rounds=3)
    best = max(leaders, key=lambda options: statistics.median(race[" ".join(options)]))
    rates = in_turns(launch, {"chosen": run_with(chosen), "best": run_with(best)}, rounds=9)
    part = statistics.median(rates["chosen"]) / statistics.median(rates["best"])
    row(
        f"{launch}: all {len(combinations)} combinations",
        f"best `{' '.join(best)}` {spread(rates['best'])}; chosen {spread(rates['chosen'])}",
        f"{part:.0%} of the best, at least 95%",
        part >= 0.95,
    )


def compare(launch: Launch, folder: Path) -> dict[str, float]:
    """Returns the median of each column."""
    tuning = tuned(launch, folder)
    chosen = (tuning["best"]["options"],) if tuning["best"]["options"] else ()
    binders = {"alone": [], "default": run_with(()), "usual": usual_recipe(launch.ranks), "tuned": run_with(chosen)}
    rates = in_turns(launch, binders)
    medians = {name: statistics.median(own) for name, own in rates.items()}
    runs = sum(max(len(trial["scores"]), 1) for trial in tuning["trials"])
    row(
        str(launch),
        "; ".join(f"{name} {spread(own)}" for name, own in rates.items()) + f"; `{' '.join(chosen)}` after {runs} runs",
        f"default {medians['default'] / medians['alone']:.2f}x and tuned {medians['tuned'] / medians['alone']:.2f}x "
        "alone, at least 0.95x beyond its range",
        min(medians["default"], medians["tuned"]) >= 0.95 * min(rates["alone"]),
    )
    if launch.is_searched_whole:
        compare_with_all(launch, tuning, chosen)
    return medians


def measure_all(folder: Path) -> None:
    if not has_gpu("the real programs"):
        return
    rows = [compare(launch, folder) for launch in LAUNCHES if re.search(os.environ.get("BENCH_ROWS", ""), str(launch))]
    gains = [one["tuned"] / (one["usual"] or STALL_COUNTS_AS * one["alone"]) for one in rows]
    mean = statistics.geometric_mean(gains)
    finished = [gain for gain, one in zip(gains, rows) if one["usual"]]
    without_stalls = f"; {statistics.geometric_mean(finished):.2f}x without its stalls" if finished else ""
    row(
        f"Tuned over the usual recipe, in the geometric mean of {len(rows)}",
        f"{mean:.2f}x{without_stalls}",
        "at least 2x",
        mean >= 2,
    )
