"""From a rank's share to a dpctl device, on Intel's driver in its hardware mode."""

import re
import sys
from pathlib import Path

import pytest
from driver_trees import IntelTree, needs_drivers
from support import BUILD, HIERARCHIES, HIERARCHY, MPIEXEC, RIG, ROOT, execute, json_lines, needs_sycl, sycl_environment

pytestmark = [needs_sycl, needs_drivers]
HERE = Path(__file__).parent
PLAIN_PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--noconftest", "-c", "/dev/null"]


@pytest.fixture
def tree(tmp_path):
    return IntelTree(tmp_path, dict.fromkeys(["0000:29:00.0", "0001:3a:00.0"], "max1550"))


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
@pytest.mark.parametrize("module", ["", "off"], ids=["with the SYCL module", "as in the wheel"])
def test_conversions(site, tree, hierarchy, module):
    env = sycl_environment(**site, **{HIERARCHY: hierarchy}, TILEBIND_SYCL_MODULE=module)
    result = tree.on_driver(*PLAIN_PYTEST, HERE / "conversion_checks.py", **env)
    assert result.returncode == 0, result.stdout + result.stderr


# dpnp's arrays are dpctl.tensor's, which need no oneMKL.
AROUND_THE_RECIPE = """
import json, os, sys, warnings, dpctl.tensor
sys.modules["dpnp"] = dpctl.tensor
warnings.filterwarnings("error", ".*get FLAT")
{}
found = tilebind.sycl.from_dpctl(x.sycl_device).tilebind_name
os.write(1, json.dumps(dict(found=found, share=share.devices, indices=share.device_indices)).encode() + b"\\n")
"""
TILES = ["gpu0.0", "gpu0.1", "gpu1.0", "gpu1.1"]


def ranks_of(script, site, hierarchy, count, tree=None):
    """On the driver's hardware mode if there is a tree, and otherwise on its null mode."""
    env = sycl_environment(**site, TILEBIND_OPTIONS="--keep-cpus", UCX_MEM_EVENTS="no", **{HIERARCHY: hierarchy})
    env |= {"MPI4PY_MPIABI": "openmpi", "MPI4PY_LIBMPI": "libmpi.so.40"}
    before = [*MPIEXEC["openmpi"], "--oversubscribe", "--bind-to", "none", "-n", count]
    if tree:
        result = tree.on_driver(sys.executable, "-c", script, before=before, **env)
    else:
        result = execute(*before, RIG, sys.executable, "-c", script, env=env | {"TILEBIND_NODE": "pvc:2x2"})
    assert result.returncode == 0, result.stderr
    return sorted(json_lines(result.stdout), key=lambda rank: rank["found"])


@pytest.mark.parametrize(
    ("hierarchy", "arguments", "devices", "indices"),
    [
        ("FLAT", "", TILES, [[0]] * 4),
        ("COMPOSITE", "", TILES, [[0]] * 4),
        ("COMBINED", "per='card'", ["gpu0", "gpu1"], [[0]] * 2),
        ("FLAT", "comm=MPI.COMM_WORLD", TILES, [[0], [1], [2], [3]]),
        ("COMPOSITE", "comm=MPI.COMM_WORLD", TILES, [[0], [0], [1], [1]]),
        ("COMBINED", "comm=MPI.COMM_WORLD, per='card'", ["gpu0", "gpu1"], [[0, 1], [2, 3]]),
    ],
)
def test_the_manuals_recipe_puts_each_ranks_array_on_its_device(site, tree, hierarchy, arguments, devices, indices):
    [recipe] = re.findall(r"^```python\n(import [^`]*dpnp.*?)^```", (ROOT / "docs/python.md").read_text(), re.S | re.M)
    script = AROUND_THE_RECIPE.format(recipe.replace("bind()", f"bind({arguments})"))
    # Only the hardware mode tells masked cards apart, and only the null mode has host memory for several cards.
    if "comm" in arguments:
        script, tree = "from mpi4py import MPI" + script, None
    expected = [{"found": name, "share": [name], "indices": own} for name, own in zip(devices, indices)]
    assert ranks_of(script, site, hierarchy, len(devices), tree) == expected


COUNTS_FIRST = """
import ctypes, os, tilebind
choice = tilebind.DeviceChoice(tilebind.live_view())
choice.get()
os.environ["TILEBIND_OPTIONS"] += " --gpus gpu1"
{}
os.write(1, b'{{"found": "%s"}}\\n' % choice.device.name.encode())
"""
THROUGH_C = (
    f"ctypes.CDLL('{BUILD}/libtilebind.so.1').tilebind_bind(None, None, -1, -1, ctypes.byref(ctypes.c_void_p()))"
)


@pytest.mark.parametrize("binding", ["tilebind.bind()", THROUGH_C], ids=["in Python", "in a C library"])
def test_a_choice_follows_a_binding(site, tree, binding):
    assert ranks_of(COUNTS_FIRST.format(binding), site, "COMPOSITE", 2, tree) == [{"found": one} for one in TILES[2:]]
