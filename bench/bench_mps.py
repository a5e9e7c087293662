"""Eight ranks on one NVIDIA GPU: taking turns, with --mps, and under a daemon that was started by hand."""

from __future__ import annotations

import statistics
import time
from pathlib import Path

from rates import DRIVER, OPEN_MPI, PROGRAMS, ROUNDS, has_gpu, rate, spread
from support import TILEBIND, execute
from timing import Command, row

RANKS = 8


def compare(work: str, program: Command, least_gain: float, folder: Path) -> None:
    def measured(*options: str, **variables: object) -> float:
        # The CUDA program starts its clock at GO, when all ranks are up.
        return rate(
            [*OPEN_MPI, RANKS, TILEBIND, "run", *options, "--", *program], RANKS, {"GO": time.time() + 4, **variables}
        )

    daemon = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
    turns, ours, by_hand = [], [], []
    for _ in range(ROUNDS):
        turns.append(measured())
        ours.append(measured("--mps"))
        execute("sh", "-c", "nvidia-cuda-mps-control -d >/dev/null 2>&1", env=DRIVER | daemon)
        try:
            by_hand.append(measured(**daemon))
        finally:
            execute("nvidia-cuda-mps-control", input="quit\n", env=DRIVER | daemon)
    gain, of_hand = (statistics.median(ours) / statistics.median(peer) for peer in (turns, by_hand))
    row(
        work,
        f"--mps {spread(ours)}; without {spread(turns)}; a daemon by hand {spread(by_hand)}",
        f"{gain:.1f}x, at least {least_gain}x; {of_hand:.0%} of by hand, at least 95%",
        gain >= least_gain and of_hand >= 0.95,
    )


def measure_all(folder: Path) -> None:
    if has_gpu("MPS"):
        execute(
            "nvcc", "-O2", "-arch=native", "-o", folder / "small_kernels", PROGRAMS / "small_kernels.cu", env=DRIVER
        )
        compare("Small kernels, 8 ranks on one GPU", [folder / "small_kernels"], 10, folder)
