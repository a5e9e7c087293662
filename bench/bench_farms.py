"""How busy `--part any` keeps the devices."""

from __future__ import annotations

from pathlib import Path

from farm import busy_part, overlaps, run_farm
from timing import row


def measure_all(folder: Path) -> None:
    spans = run_farm(folder, 500, 0.3)
    # With as many workers as devices nothing waits, which leaves only the cost of starting a task.
    unlocked = run_farm(folder, 100, 0.3, workers=4, options=["--node", "pvc:2x2", "-q"])
    busy, peer = busy_part(spans), busy_part(unlocked) / 4
    row(
        "500 tasks of 0.3 s, 24 workers, four devices",
        f"{busy:.1%} busy, {overlaps(spans)} overlaps; four workers without locks {peer:.1%}",
        "at least 90%, and none",
        busy >= 0.9 and overlaps(spans) == 0,
    )
