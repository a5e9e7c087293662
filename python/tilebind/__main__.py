"""`python -m tilebind`: the command line, for when the environment's scripts are not on PATH."""

import os
import signal
import sys
from importlib.metadata import files

if __name__ == "__main__":
    command = next(str(file.locate()) for file in files("tilebind") or () if file.parts[-2:] == ("bin", "tilebind"))
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(command, ["tilebind", *sys.argv[1:]])
