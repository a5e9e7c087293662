"""Which tests are slow, which must share a worker, and which skips CI accepts."""

import os
import zlib
from collections import Counter

import pytest
from cgroups import cgroup as cgroup
from support import EMULATED, SANITIZED, needs_sycl
from sycl_releases import sycl_release as sycl_release
from wheels import install_wheel

# The starts of the reasons that no installation can remove. In CI any other skip is a failure.
ACCEPTED_SKIPS = (
    "needs the captures in",  # They are not this project's to distribute.
    "needs root and version 1 of the",  # A kernel has one version of each cgroup.
    "needs Flux on the PATH",  # No registry has it.
    "needs Debian's unstable suite to have",  # It moves on to releases that nothing predicts yet.
)
# Tests with these fixtures are slow, and share a worker so that each fixture is made once.
GROUPS = {"sycl_release": "packages", "site": "packages", "slurm": "slurm"}


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Variables under which Python imports the package from a wheel that was built here."""
    return install_wheel(tmp_path_factory.mktemp("site"))


def every_third_case(items):
    """Under the sanitizers each test runs, but not with all its parameters: a process starts fifty times slower."""
    seen = Counter()
    for item in items:
        seen[item.function] += 1
        if seen[item.function] % 3 == 1 or item.get_closest_marker("unthinned"):
            yield item


def emulated_sample(items):
    """One case of every test of `run`, and of a sixth of the others: QEMU translates the program at each start."""
    tests = {item.function: item for item in items}.values()
    # By name, so that a new test does not change which others run.
    return [
        item for item in tests if item.path.name == "test_run.py" or zlib.crc32(item.originalname.encode()) % 6 == 0
    ]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    if SANITIZED:
        items[:] = every_third_case(items)
    if EMULATED:
        items[:] = emulated_sample(items)
    for item in items:
        groups = [GROUPS[name] for name in item.fixturenames if name in GROUPS]
        if groups or needs_sycl.mark in item.iter_markers():
            item.add_marker(pytest.mark.slow)
        if groups and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(groups[0]))


def fail_unlisted_skip(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(ACCEPTED_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"skipped in CI, for a reason that tests/conftest.py does not list: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_unlisted_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_unlisted_skip((yield))
