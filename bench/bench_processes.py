"""Looking at a running job."""

from __future__ import annotations

import json
import subprocess
import time
from pathlib import Path

from support import MPIEXEC, TILEBIND, clean_environment, tilebind
from timing import milliseconds, row

RANKS = 96


def measure_all(folder: Path) -> None:
    node = ["--node", "pvc:6x2"]
    launch = [*MPIEXEC["mpich"], "-n", str(RANKS), str(TILEBIND), "run", "-q", *node, "--", "sleep", "600"]
    job = subprocess.Popen(launch, env=clean_environment(), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    try:
        for _ in range(600):
            seen = json.loads(tilebind("ps", "--json", *node, job.pid, status=None).stdout)["processes"]
            if sum(process["command"] == "sleep" for process in seen) == RANKS:
                break
            time.sleep(0.1)
        else:
            raise RuntimeError("the ranks did not start")
        ours, peer = milliseconds(folder, [[TILEBIND, "ps", *node], ["ps", "-eL"]], 50)
    finally:
        job.terminate()
        job.wait()
    row(
        f"`ps`, {RANKS} ranks", f"{ours:.1f} ms; ps -eL {peer:.1f} ms", f"{ours / peer:.1f}x, under 3x", ours < 3 * peer
    )
