"""Planning."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from support import BUILD, TILEBIND, TOPOLOGIES, execute
from timing import milliseconds, row


def measure_all(folder: Path) -> None:
    capture = TOPOLOGIES / "turin-4gpu-nvml.xml"
    if capture.exists():
        ours, peer = milliseconds(
            folder, [[TILEBIND, "plan", "--node", capture], ["lstopo-no-graphics", "-i", capture]], 100
        )
        row(
            "`plan` from a 270 kB XML file",
            f"{ours:.1f} ms; lstopo {peer:.1f} ms",
            f"{ours / peer:.2f}x, at most 1.2x",
            ours <= 1.2 * peer,
        )
    else:
        print(f"Left out, for want of {capture}: `plan` beside lstopo.", file=sys.stderr)
    output = execute(BUILD / "bench" / "plan_bench", "--benchmark_format=json", "--benchmark_repetitions=5").stdout
    one, ten = (result["cpu_time"] for result in json.loads(output)["benchmarks"] if result["name"].endswith("_median"))
    figures = f"{one / 1000:.1f} ms; {ten / 1000:.1f} ms at ten times the node"
    row("Planning 96 ranks on Aurora", figures, f"{ten / one:.1f}x, linear (under 15x)", ten < 15 * one)
