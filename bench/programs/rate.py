"""Times a step in every rank at once. READY is an empty folder, and READY_RANKS their number."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path

Step = Callable[[], object]


def print_rate(step: Step, is_idle: bool = False) -> None:
    """The steps of an idle rank count for nothing."""
    step()
    ready = Path(os.environ["READY"])
    (ready / str(os.getpid())).touch()
    while len(os.listdir(ready)) < int(os.environ["READY_RANKS"]):
        step()
    warm = time.time() + 0.2
    while time.time() < warm:
        step()
    start, steps = time.time(), 0
    while time.time() - start < 1:
        step()
        steps += not is_idle
    os.write(1, f"rate {steps / (time.time() - start):.2f}\n".encode())
