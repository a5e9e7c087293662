"""From a rank's share to a dpctl device, on Intel's driver in its hardware mode."""

import sys
from pathlib import Path

import pytest
from driver_trees import IntelTree, needs_drivers
from support import HIERARCHIES, HIERARCHY, needs_sycl, sycl_environment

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
