"""Runs an unchanged PyTorch script so that device LOCAL_RANK is the rank's own.

    torchrun --nproc-per-node 4 -m tilebind.torch [--OPTION=VALUE...] train.py [ARGUMENT...]

The options are those of `tilebind run`. After them, `-m MODULE` can stand for the script.
"""

import os
import sys
import warnings
from typing import NoReturn

import tilebind

RUN_FAILED = 125
USAGE = "write `-m tilebind.torch [--OPTION=VALUE...] SCRIPT [ARGUMENT...]`, with = between an option and its value"


def fail(message: str) -> NoReturn:
    print(f"tilebind: {message}", file=sys.stderr)
    sys.exit(RUN_FAILED)


def main(words: list[str]) -> NoReturn:
    options: dict[str, str | bool] = {"see": "by-rank"}
    for_script: list[str] = []
    while words and words[0].startswith("--"):
        word, *words = words
        name, has_value, value = word[2:].partition("=")
        if not name:
            break
        if name in ("local_rank", "local-rank"):  # DeepSpeed puts it first, and means it for the script.
            for_script.append(word)
        else:
            options[name] = value if has_value else True
    program = words[: 2 if words[:1] == ["-m"] else 1]
    if not program or (len(program) == 1 and not os.path.exists(program[0])):
        fail(f"there is no script {program[0]!r}; {USAGE}" if program else f"no script was given; {USAGE}")
    warnings.showwarning = lambda message, *_: print(f"tilebind: {message}", file=sys.stderr)
    try:
        tilebind.bind(**options)  # type: ignore[arg-type]
    except tilebind.Error as error:
        fail(str(error))
    # A fresh interpreter gives the script its own __main__ and sys.path, which spawned data loaders rely on.
    flags = ["-u"] if getattr(sys.stdout, "write_through", False) else []
    os.execv(sys.executable, [sys.executable, *flags, *program, *for_script, *words[len(program) :]])


if __name__ == "__main__":
    main(sys.argv[1:])
