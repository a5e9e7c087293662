"""Measures each job beside its peer, in one run. `./dev bench` calls this; docs/performance.md gives the method."""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    groups = [path.stem.removeprefix("bench_") for path in sorted(Path(__file__).parent.glob("bench_*.py"))]
    if unknown := set(sys.argv[1:]) - set(groups):
        sys.exit(f"there is no benchmark {', '.join(sorted(unknown))}; choose among {', '.join(groups)}")
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    for group in sys.argv[1:] or groups:
        with tempfile.TemporaryDirectory() as scratch:
            importlib.import_module(f"bench_{group}").measure_all(Path(scratch))
