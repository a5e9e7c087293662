"""How the benchmarks time commands and print their rows."""

from __future__ import annotations

import json
import shlex
import statistics
from collections.abc import Sequence
from pathlib import Path

from support import execute

Command = Sequence[object]


def row(work: str, figures: str, target: str, met: bool) -> None:
    print(f"| {work} | {figures} | {target} | {'yes' if met else 'NO'} |", flush=True)


def milliseconds(
    folder: Path,
    commands: Sequence[Command],
    runs: int,
    env: dict[str, object] | None = None,
    cold: bool = False,
    under: Command = (),
) -> list[float]:
    """Medians of short rounds in which the commands take turns, so that a busy moment hits them alike."""
    rounds = max(5, runs // 20)
    lines = [shlex.join(map(str, command)) for command in commands]
    options = ["-N", "--warmup=2", f"--runs={runs // rounds}", f"--export-json={folder}/times"]
    if cold:
        options.append(f"--prepare=rm -rf {folder}/cache")
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(rounds):
        execute(*under, "hyperfine", *options, *lines, env={"TILEBIND_CACHE": folder / "cache", **(env or {})})
        for own, result in zip(times, json.loads((folder / "times").read_text())["results"]):
            own += result["times"]
    return [1000 * statistics.median(own) for own in times]
