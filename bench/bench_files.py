"""Reading large node files."""

from __future__ import annotations

import sys
from pathlib import Path

from support import TILEBIND, write_node
from timing import milliseconds, row


def measure_all(folder: Path) -> None:
    files = []
    for keys in (16_000, 160_000):
        (folder / str(keys)).mkdir()
        fields = {f"key{key}": {} for key in range(keys)}
        files.append(write_node(folder / str(keys), [{"vendor": "amd"}], **fields))
    peer = [sys.executable, "-S", "-c", f"import json; json.load(open({str(files[1])!r}))"]
    small, large, python = milliseconds(folder, [*([TILEBIND, "ls", "--node", file] for file in files), peer], 10)
    row(
        "`ls` on a snapshot of 160,000 keys",
        f"{large:.0f} ms; Python's `json` {python:.0f} ms",
        f"{large / small:.1f}x a tenth of it, linear (under 15x)",
        large < 15 * small,
    )
