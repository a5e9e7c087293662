"""Builds the Python package as pip does."""

import os
import shutil
import sys

from support import ROOT, SYCL, execute

PIP = [sys.executable, "-m", "pip", "-q"]
IN_THE_SOURCE = "--config-settings=build-dir=build-python"


def build_environment(sycl, base=ROOT):
    """The user's own, for pip's settings.

    These builds share their objects through ccache, if their folder is directly inside the source's.
    """
    env = {name: value for name, value in os.environ.items() if name != "DPCPP_ROOT"}
    env |= {
        "CMAKE_BUILD_PARALLEL_LEVEL": len(os.sched_getaffinity(0)),
        "CMAKE_GENERATOR": "Ninja",
        "CXXFLAGS": "-Werror",
    }
    if shutil.which("ccache"):
        env |= {
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CCACHE_DIR": execute("ccache", "--get-config", "cache_dir", env=os.environ).stdout.strip(),
            "CCACHE_BASEDIR": base,
            "CCACHE_SLOPPINESS": "locale",
            "CXX": "c++",
        }
    return env | ({"DPCPP_ROOT": SYCL} if sycl and SYCL else {})


def install_wheel(folder):
    env = build_environment(sycl=True)
    execute(*PIP, "wheel", "--no-build-isolation", IN_THE_SOURCE, "-w", folder, ROOT, env=env, timeout=1800)
    execute(*PIP, "install", "--target", folder / "site", next(folder.glob("*.whl")), env=env)
    return {"PYTHONPATH": str(folder / "site")}
