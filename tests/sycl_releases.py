"""The releases of DPC++ that are tested, each with the dpctl that was built for it."""

from dataclasses import dataclass

import pytest
from support import ROOT, SYCL, TOOLS, execute

NEWER = TOOLS / "sycl-2026"


@dataclass
class Release:
    opencl: str  # What `--opencl` takes to predict its list.
    dpctl: str
    env: dict
    python_path: str = ""


@pytest.fixture(scope="session", params=["2025", "2026"])
def sycl_release(request, tmp_path_factory):
    """The project is built against 2025. For 2026 only its SYCL module need be built again."""
    if not (SYCL and NEWER.exists()):
        pytest.skip("needs both releases of DPC++, which ./dev test --slow sets up")
    if request.param == "2025":
        return Release("cpu", "0.21.1", {})
    module = tmp_path_factory.mktemp("sycl") / "module.so"
    flags = ["-std=c++20", "-fPIC", "-w", "-Iinclude", "-Isrc/inspect", f"-idirafter{NEWER}/include"]
    execute("ccache", "c++", *flags, "-c", "src/fronts/sycl_module/module.cpp", "-o", f"{module}.o", cwd=ROOT)
    execute("c++", "-shared", f"{module}.o", NEWER / "lib" / "libsycl.so.9", "-o", module)
    # The OpenCL CPU device stays that of 2025.
    env = {"TILEBIND_SYCL_MODULE": module, "LD_LIBRARY_PATH": f"{NEWER}/lib:{SYCL}/lib"}
    return Release("cpu,first", "0.22.1", env, str(next(NEWER.glob("lib/python*/site-packages"))))
