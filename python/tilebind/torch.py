"""Runs an unchanged PyTorch script so that device LOCAL_RANK is the rank's own. Use either line::

    torchrun --nproc-per-node 4 -m tilebind.torch [--OPTION=VALUE...] train.py [ARGUMENT...]
    PYTHON_EXEC=tilebind-python torchrun --nproc-per-node 4 train.py [ARGUMENT...]

The options are those of `tilebind run`. After them, `-m MODULE` can stand for the script.
"""

import sys
from typing import NoReturn

from ._command import execute


def main(words: list[str]) -> NoReturn:
    if words[:1] in (["-h"], ["--help"]):
        print(__doc__)
        sys.exit(0)
    unbuffered = ["-u"] if getattr(sys.stdout, "write_through", False) else []
    execute(["torch-worker", sys.executable, *unbuffered, "--", *words])


def as_python() -> NoReturn:
    """`tilebind-python`: it takes Python's own arguments, so its options come from TILEBIND_OPTIONS."""
    execute(["run", "--torch-script", "--", sys.executable, *sys.argv[1:]])


if __name__ == "__main__":
    main(sys.argv[1:])
