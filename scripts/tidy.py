"""Runs clang-tidy on every C and C++ file of the lint preset, and on the Python binding."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind

ROOT = Path(__file__).resolve().parent.parent


def tidy(arguments: list[str]) -> bool:
    # A folder is one unit that includes its files, so they count as headers.
    own_files = f"--header-filter=^{re.escape(str(ROOT))}/(include|src|tests|python|examples|bench|slurm)/"
    command = [
        "clang-tidy",
        "--quiet",
        f"--config-file={ROOT}/.clang-tidy",
        own_files,
        "--extra-arg=-Wno-error",
        *arguments,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


if __name__ == "__main__":
    units = sorted({entry["file"] for entry in json.loads((ROOT / "build-lint" / "compile_commands.json").read_text())})
    binding = [
        f"{ROOT}/python/core.cpp",
        "--",
        "-std=c++20",
        '-DTILEBIND_VERSION=""',
        f"-I{ROOT}/include",
        *(f"-I{ROOT}/src/{library}" for library in ("core", "bind", "inspect")),
    ]
    binding += [f"-isystem{nanobind.include_dir()}", f"-isystem{sysconfig.get_path('include')}"]
    jobs = [binding, *([f"-p={ROOT}/build-lint", unit] for unit in units)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(tidy, jobs))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean")
    sys.exit(0 if all(passed) else 1)
