"""Auditing a large job, and a long script."""

from __future__ import annotations

import json
import time
from pathlib import Path

from support import TILEBIND, execute, plan, tilebind
from timing import milliseconds, row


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
    measure_scripts(folder)
    measure_bound_launches(folder)


def measure_scripts(folder: Path) -> None:
    """Two scripts of 10,000 lines, beside the time that bash takes only to parse them."""
    start = "#!/bin/bash\n#SBATCH -N2 --ntasks-per-node=8 -c7 --gpus-per-task=1\nN=0\n"
    setup = 'export V{0}="$N/{0}"\nif [ -f in{0} ]; then\n  W=$((N + {0}))\nfi\necho "step {0}" >> log\n'
    scripts = {
        "one launch": "".join(setup.format(step) for step in range(2000)) + "srun ./app\n",
        "a launch in each": "".join(f"srun ./app in{step} > out{step}\n" for step in range(10000)),
    }
    for title, text in scripts.items():
        (folder / "job.sh").write_text(start + text)
        audit = [TILEBIND, "audit", "--node", "frontier", folder / "job.sh"]
        ours, peer = milliseconds(folder, [audit, ["bash", "-n", folder / "job.sh"]], 10)
        row(
            f"`audit`, a script of 10,000 lines, {title}",
            f"{ours:.0f} ms; bash -n {peer:.0f} ms",
            "under 1 s",
            ours < 1000,
        )


def measure_bound_launches(folder: Path) -> None:
    """The audit decides for every rank as `run` does, and unlike launches share none of that work."""
    launch = "mpiexec -n 96 --ppn 96 --cpu-bind none tilebind run -- ./app"
    scripts = {
        "each with its own input": [f"{launch} in{step}" for step in range(256)],
        "each with its own variable": [f"SEED={step} {launch}" for step in range(256)],
    }
    for title, lines in scripts.items():
        (folder / "job.sh").write_text("\n".join(["#PBS -l select=1", *lines, ""]))
        start = time.perf_counter()
        result = execute(TILEBIND, "audit", "--json", "--node", "aurora", folder / "job.sh", timeout=600)
        seconds = time.perf_counter() - start
        verdict = json.loads(result.stdout)
        if [one["ranks"] for one in verdict["launches"]] != [96] * 256 or verdict["not_judged"]:
            raise RuntimeError(verdict["notes"])
        row(f"`audit`, 256 launches of 96 ranks under `run`, {title}", f"{seconds:.2f} s", "under 2 s", seconds < 2)
