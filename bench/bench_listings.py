"""Listing devices."""

from __future__ import annotations

import sys
from pathlib import Path

from support import RIG, SYCL, TILEBIND, sycl_environment
from timing import milliseconds, row
from wheels import install_wheel


def measure_all(folder: Path) -> None:
    if not SYCL:
        print("Left out, for want of DPC++: `ls` beside sycl-ls, and Python beside dpctl.", file=sys.stderr)
        return
    env = sycl_environment(6, 2, **install_wheel(folder))
    # sycl-ls finds its libraries by itself, and the toolchain's folder holds a heavier hwloc than the system's.
    own_libraries = {name: value for name, value in env.items() if name != "LD_LIBRARY_PATH"}
    ours, peer, rig = milliseconds(
        folder,
        [[TILEBIND, "ls", "--node", "pvc:6x2"], [RIG, f"{SYCL}/bin/sycl-ls"], [RIG, "/bin/true"]],
        50,
        own_libraries,
    )
    row(
        "`ls`, six cards",
        f"{ours:.2f} ms; sycl-ls {peer - rig:.0f} ms",
        f"{(peer - rig) / ours:.0f}x faster, at least 15x",
        peer - rig >= 15 * ours,
    )
    scripts = [
        f"import {module} as m; assert len(m.get_devices('level_zero')) == 12" for module in ("tilebind.sycl", "dpctl")
    ]
    ours, peer, bare = milliseconds(
        folder, [[RIG, sys.executable, "-c", script] for script in [*scripts, "pass"]], 30, env
    )
    row(
        "Python: import and list six cards",
        f"{ours:.0f} ms; dpctl {peer:.0f} ms; bare Python {bare:.0f} ms",
        f"{ours / peer:.2f}x dpctl, at most 0.5x",
        ours <= peer / 2,
    )
