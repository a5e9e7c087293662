"""Builds the Python package as pip does."""

import os
import shutil
import sys

from support import ROOT, SYCL, execute

PIP = [sys.executable, "-m", "pip", "-q"]
# The same place and flags as ./dev's build, so that ccache has the core already.
AS_DEV_BUILDS = ["--config-settings=build-dir=build-python", "--config-settings=cmake.define.TILEBIND_WERROR=ON"]


def build_environment(sycl, base=ROOT):
    """The user's own, for pip's settings."""
    env = {name: value for name, value in os.environ.items() if name != "DPCPP_ROOT"}
    env["CMAKE_BUILD_PARALLEL_LEVEL"] = len(os.sched_getaffinity(0))
    if shutil.which("ccache"):
        env |= {
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CCACHE_BASEDIR": base,
            "CCACHE_SLOPPINESS": "locale",
            "CXX": "c++",
        }
    return env | ({"DPCPP_ROOT": SYCL} if sycl and SYCL else {})


def install_wheel(folder):
    env = build_environment(sycl=True)
    execute(*PIP, "wheel", "--no-build-isolation", *AS_DEV_BUILDS, "-w", folder, ROOT, env=env, timeout=900)
    execute(*PIP, "install", "--target", folder / "site", next(folder.glob("*.whl")), env=env)
    return {"PYTHONPATH": str(folder / "site")}
