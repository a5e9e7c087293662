"""Builds the Python package as pip does."""

import os
import shutil
import sys

from support import ROOT, SYCL, execute

PIP = [sys.executable, "-m", "pip", "-q"]
# Builds with these flags share their objects through ccache, if their folder is directly inside the source's.
QUICK = {"CMAKE_BUILD_TYPE": "None", "SKBUILD_CMAKE_BUILD_TYPE": "None", "CXXFLAGS": "-O0 -Werror"}
IN_THE_SOURCE = "--config-settings=build-dir=build-python"


def build_environment(sycl, base=ROOT):
    """The user's own, for pip's settings."""
    env = {name: value for name, value in os.environ.items() if name != "DPCPP_ROOT"}
    env |= {"CMAKE_BUILD_PARALLEL_LEVEL": len(os.sched_getaffinity(0)), "CMAKE_GENERATOR": "Ninja"}
    if shutil.which("ccache"):
        env |= {
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CCACHE_DIR": execute("ccache", "--get-config", "cache_dir", env=os.environ).stdout.strip(),
            "CCACHE_BASEDIR": base,
            "CCACHE_SLOPPINESS": "locale",
            "CXX": "c++",
        }
    return env | ({"DPCPP_ROOT": SYCL} if sycl and SYCL else {})


def install_wheel(folder, optimised=True):
    env = build_environment(sycl=True) | ({} if optimised else QUICK)
    # CMake reads the flags only into a new folder, so each kind of build has its own.
    place = IN_THE_SOURCE + ("-release" if optimised else "-quick")
    execute(*PIP, "wheel", "--no-build-isolation", place, "-w", folder, ROOT, env=env, timeout=1800)
    execute(*PIP, "install", "--target", folder / "site", next(folder.glob("*.whl")), env=env)
    return {"PYTHONPATH": str(folder / "site")}
