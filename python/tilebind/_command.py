"""Hands this process over to the command that the package installs."""

import os
import signal
import sysconfig
from pathlib import Path
from typing import NoReturn


def installed_command() -> str:
    # `pip install --target` moves the command next to the package, and leaves its old place in the list of files.
    beside = Path(__file__).parents[1] / "bin" / "tilebind"
    for usual in (beside, Path(sysconfig.get_path("scripts"), "tilebind")):
        if usual.exists():
            return str(usual)
    from importlib.metadata import files  # Importing it takes longer than all the rest of a launch.

    return next(str(file.locate()) for file in files("tilebind") or () if file.parts[-2:] == ("bin", "tilebind"))


def execute(arguments: list[str]) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(installed_command(), ["tilebind", *arguments])
