"""The calls that a solver makes, in each language, on two cards and on twenty."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from support import BUILD, HIERARCHY, RIG, ROOT, SYCL, execute, sycl_environment
from timing import row
from wheels import install_wheel

SOURCES = Path(__file__).with_name("calls")
CARDS = (2, 20)
INNER_LOOPS = ("get", "count", "set")
Times = dict[str, float]


def built(folder: Path) -> dict[str, list[object]]:
    flags = ["-O2", f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltilebind"]
    with_sycl = ["-std=c++17", "-w", f"-idirafter{SYCL}/include", f"{SYCL}/lib/libsycl.so"]
    lines = {
        "C": ["cc", SOURCES / "calls.c"],
        "C++": ["c++", SOURCES / "calls.cpp", *with_sycl],
        "Fortran": ["gfortran", ROOT / "fortran/tilebind.f90", SOURCES / "calls.f90"],
    }
    for language, line in lines.items():
        execute(*line, *flags, "-o", folder / language, cwd=folder)
    return {language: [folder / language] for language in lines}


def nanoseconds(program: Sequence[object], cards: int, site: dict[str, str]) -> Times:
    """The least of seven runs as the last of a node's ranks, which has a rank for each tile."""
    env = sycl_environment(cards, 2, **site, TILEBIND_NODE=f"pvc:{cards}x2", **{HIERARCHY: "COMBINED"})
    env |= {"MPI_LOCALRANKID": 2 * cards - 1, "MPI_LOCALNRANKS": 2 * cards, "TILEBIND_OPTIONS": "--see all --keep-cpus"}
    least: Times = {}
    for _ in range(7):
        for line in execute(RIG, *program, env=env).stdout.splitlines():
            name, figure = line.split("\t")
            least[name] = min(least.get(name, float("inf")), float(figure))
    return least


def shown(*figures: float) -> str:
    scale, unit = (1e6, "ms") if figures[0] >= 5e5 else (1e3, "µs") if figures[0] >= 500 else (1, "ns")
    return " and ".join(f"{float(f'{figure / scale:.2g}'):g}" for figure in figures) + f" {unit}"


def measure_all(folder: Path) -> None:
    if not SYCL:
        print("Left out, for want of DPC++: the calls of the libraries.", file=sys.stderr)
        return
    site = install_wheel(folder)
    python = [sys.executable, SOURCES / "calls.py"]
    peers = [nanoseconds([*python, "dpctl"], cards, site) for cards in CARDS]
    for language, program in (built(folder) | {"Python": [*python, "tilebind"]}).items():
        small, large = (nanoseconds(program, cards, site) for cards in CARDS)
        for name in small:
            work, figures = f"{language}: {name}", shown(small[name], large[name])
            if name in peers[0]:
                ratio = max(ours[name] / peer[name] for ours, peer in zip((small, large), peers))
                figures += f"; dpctl {shown(*(peer[name] for peer in peers))}"
                row(work, figures, f"{ratio:.2f}x dpctl, at most 2x", ratio <= 2)
            elif name in INNER_LOOPS:
                most = 200 if language == "Python" else 20
                row(work, figures, f"under {most} ns", large[name] < most)
            else:
                growth = large[name] / small[name]
                row(work, figures, f"{growth:.1f}x, linear (under 15x)", growth < 15)
