"""Auditing a large job."""

from __future__ import annotations

import json
import time
from pathlib import Path

from support import TILEBIND, execute, plan, tilebind
from timing import row


def measure_all(folder: Path) -> None:
    lines = []
    for share in plan("aurora"):
        line = json.loads(tilebind("report", "--node", "aurora", env=share["env"]).stdout)
        line |= {"host": "@host", "rank": "@rank", "size": "@size", "local_rank": share["rank"], "local_size": 12}
        line["placement"]["cpus"] = share["cpus"]
        lines.append(json.dumps(line, separators=(",", ":")) + "\n")

    def measure(hosts: int) -> tuple[float, float, float]:
        path = folder / "reports"
        with path.open("w") as file:
            for rank in range(12 * hosts):
                line = lines[rank % 12].replace("@host", f"x{rank // 12}", 1).replace('"@rank"', str(rank), 1)
                file.write(line.replace('"@size"', str(12 * hosts), 1))
        result = execute("time", "-f", "%e %M", TILEBIND, "audit", "--json", path, timeout=600)
        if json.loads(result.stdout)["ranks"] != 12 * hosts:
            raise RuntimeError(result.stdout)
        start = time.perf_counter()
        execute("grep", "-c", "tilebind_report", path)
        seconds, kilobytes = map(float, result.stderr.split())
        return seconds, kilobytes / 1000, time.perf_counter() - start

    seconds, megabytes, grep = measure(10624)
    row(
        "`audit`, 127,488 ranks",
        f"{seconds:.2f} s, {megabytes:.0f} MB; grep -c {grep:.2f} s",
        "under 1 s and 50 MB",
        seconds < 1 and megabytes < 50,
    )
    longer, larger, grep = measure(106240)
    row(
        "`audit`, ten times that",
        f"{longer:.2f} s, {larger:.0f} MB; grep -c {grep:.2f} s",
        f"{longer / seconds:.1f}x, linear (under 15x)",
        longer < 15 * seconds,
    )
