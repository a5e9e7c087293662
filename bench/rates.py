"""Starts the programs of bench/programs, on a machine with an NVIDIA GPU, and sums their ranks' rates."""

from __future__ import annotations

import os
import re
import statistics
import sys
from pathlib import Path

from support import MPIEXEC, execute
from timing import Command

PROGRAMS = Path(__file__).with_name("programs")
DRIVER = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
OPEN_MPI = [*MPIEXEC["openmpi"], "-n"]
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
STALL_SECONDS = 25


def has_gpu(work: str) -> bool:
    if execute("sh", "-c", "nvidia-smi -L", env=DRIVER, status=None).returncode != 0:
        print(f"Left out, for want of a GPU: {work}.", file=sys.stderr)
        return False
    return True


def contained(command: Command) -> Command:
    """Whatever a stalled launch leaves behind ends with its pid namespace. A daemon of MPS first gets time to stop."""
    script = (
        '"$@"; status=$?; timeout 5 sh -c "while pgrep nvidia-cuda-mps >/dev/null; do sleep 0.05; done"; exit $status'
    )
    return ["unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c", script, "sh", *command]


def with_own_start(command: Command, ranks: int) -> Command:
    """Gives each run the folder in which its ranks agree when to start their clocks."""
    script = f'export READY=$(mktemp -d) READY_RANKS={ranks}; "$@"; status=$?; rm -r "$READY"; exit $status'
    return ["sh", "-c", script, "sh", *command]


def rate(command: Command, ranks: int, env: dict[str, object] | None = None) -> float:
    """0 for a stall."""
    line = contained(["timeout", "-k1", STALL_SECONDS, *with_own_start(command, ranks)])
    result = execute(*line, env=DRIVER | (env or {}), status=None)
    rates = re.findall(r"rate (\S+)", result.stdout)
    if result.returncode in (124, 137):
        return 0
    if len(rates) != ranks:
        raise RuntimeError(f"{len(rates)} of {ranks} ranks of {command} gave a rate:\n{result.stderr}")
    return sum(map(float, rates))


def spread(rates: list[float]) -> str:
    if max(rates) == 0:
        return "stalls"
    digits = 1 if max(rates) < 100 else 0
    return f"{statistics.median(rates):,.{digits}f} ({min(rates):,.{digits}f} to {max(rates):,.{digits}f})"
