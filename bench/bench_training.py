"""What binding gains: two ranks that train on one GPU, unbound, under tilebind, and bound by hand."""

from __future__ import annotations

import os
import re
import statistics
import sys
from pathlib import Path

from support import MPIEXEC, TILEBIND, execute
from timing import Command, row

STEP = [sys.executable, Path(__file__).with_name("training_step.py"), 2]
DRIVER = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
# By default glibc maps and unmaps every batch, and in a virtual machine those page faults vary by half from run to run.
STEADY_HEAP = {"MALLOC_MMAP_MAX_": 0, "MALLOC_TRIM_THRESHOLD_": 2**33}
ROUNDS = 7


def by_hand(lists: list[list[int]]) -> Command:
    cases = "".join(f"{rank}) cpus={','.join(map(str, cpus))};; " for rank, cpus in enumerate(lists))
    rank = "${LOCAL_RANK:-$OMPI_COMM_WORLD_LOCAL_RANK}"
    return ["sh", "-c", f'case {rank} in {cases}esac; OMP_NUM_THREADS={len(lists[0])} exec taskset -c $cpus "$@"', "sh"]


def hand_typed() -> list[Command]:
    """Half of the cores for each rank, with one hardware thread of each or with all."""
    cores: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    halves = [list(cores.values())[half * len(cores) // 2 : (half + 1) * len(cores) // 2] for half in (0, 1)]
    one, every = ([[cpu for core in half for cpu in core[:threads]] for half in halves] for threads in (1, None))
    return [by_hand(one)] if one == every else [by_hand(one), by_hand(every)]


def steps_a_second(command: Command) -> float:
    rates = re.findall(r"steps/s (\S+)", execute(*command, *STEP, env=DRIVER | STEADY_HEAP).stdout)
    return min(map(float, rates))


def measure_all(folder: Path) -> None:
    if execute(sys.executable, "-c", "import torch; torch.zeros(1).cuda()", env=DRIVER, status=None).returncode != 0:
        print("Left out, for want of a GPU and PyTorch: the training step.", file=sys.stderr)
        return
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launchers = {
        "Open MPI": [*MPIEXEC["openmpi"], "-n", 2],
        "torchrun": [*torchrun, "--nproc-per-node=2", "--no-python"],
    }
    binders = [[], [TILEBIND, "run", "--"], *hand_typed()]
    for name, launcher in launchers.items():
        rates: list[list[float]] = [[] for _ in binders]
        for turn in range(ROUNDS):
            # The default is far behind and needs fewer rounds. The others swap places, to even out any drift.
            for index in sorted(range(turn > 2, len(binders)), reverse=turn % 2 == 1):
                rates[index].append(steps_a_second([*launcher, *binders[index]]))
        default, ours, *typed = map(statistics.median, rates)
        ranges = [f"{min(own):.1f} to {max(own):.1f}" for own in rates]
        row(
            f"A training step under {name}",
            f"{ours:.1f} steps/s ({ranges[1]}); its default {default:.1f}; "
            f"by hand {max(typed):.1f} ({ranges[2 + typed.index(max(typed))]})",
            f"{ours / default:.1f}x the default, at least 2x; {ours / max(typed):.0%} of by hand, at least 95%",
            ours >= 2 * default and ours >= 0.95 * max(typed),
        )
