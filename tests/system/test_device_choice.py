"""Counting, binding, setting and getting in any order: C++17 under MPI, on Intel's driver in its hardware mode."""

import pytest
from driver_trees import IntelTree, needs_drivers
from support import BUILD, HIERARCHIES, HIERARCHY, MPIEXEC, TILEBIND, ask, column, needs_sycl, sycl_environment

pytestmark = [needs_sycl, needs_drivers]
ADDRESSES = ["0000:18:00.0", "0000:42:00.0", "0001:18:00.0"]
BOUND = {"explicit": ["gpu2.0", "gpu2.1"], "implicit": ["gpu1", "gpu2"]}
every_scaling = pytest.mark.parametrize(
    ("hierarchy", "scaling"),
    [(one, "explicit") for one in HIERARCHIES] + [(one, "implicit") for one in HIERARCHIES[1:]],
)


@pytest.fixture
def tree(tmp_path):
    return IntelTree(tmp_path, dict.fromkeys(ADDRESSES, "max1550"))


def launch(tree, hierarchy, scaling, steps, ranks=2, outside=(), inside=()):
    """The ranks' devices, named after the address and the tile that SYCL itself reports; and all messages."""
    # The tree's CPUs are not this machine's, and UCX would take over mmap, which the rig must see.
    env = sycl_environment(TILEBIND_OPTIONS="--keep-cpus", UCX_MEM_EVENTS="no", **{HIERARCHY: hierarchy})
    before = [*outside, *MPIEXEC["openmpi"], "--oversubscribe", "--bind-to", "none", "-n", ranks, *inside]
    result = tree.on_driver(BUILD / "tests" / "sycl_orders", scaling, *steps.split(), before=before, **env)
    assert result.returncode == 0, result.stderr
    places = [line.split() for line in result.stdout.splitlines()]
    return sorted(f"gpu{ADDRESSES.index(pci)}.{tile}".removesuffix(".-1") for pci, tile in places), result.stderr


@every_scaling
@pytest.mark.parametrize("steps", ["bind_comm", "count get bind_comm", "count bind_in_c", "get bind"])
def test_a_binding_counts_whenever_it_comes(tree, hierarchy, scaling, steps):
    assert launch(tree, hierarchy, scaling, steps) == (BOUND[scaling], "")


@every_scaling
def test_without_a_binding_each_rank_gets_the_plans_device(tree, hierarchy, scaling):
    per = "tile" if scaling == "explicit" else "card"
    planned = column(ask("plan", "-n", 3, "--per", per, env=tree.env | {HIERARCHY: hierarchy})["ranks"], "devices")
    assert launch(tree, hierarchy, scaling, "count", ranks=3)[0] == sorted(planned) and len(set(planned)) == 3


def test_a_binding_of_the_whole_launch_is_no_ranks_own(tree):
    run = [TILEBIND, "run", "--gpus", "gpu2"]
    assert launch(tree, "FLAT", "explicit", "", outside=[*run, "--"])[0] == BOUND["explicit"]
    assert launch(tree, "FLAT", "explicit", "", inside=[*run, "--see", "all", "--"])[0] == BOUND["explicit"]


@pytest.mark.parametrize(
    ("hierarchy", "scaling", "steps", "device"),
    [("COMPOSITE", "explicit", "set_device", "gpu0.1"), ("COMBINED", "implicit", "set_found", "gpu1")],
)
def test_a_device_that_was_set_outlasts_a_binding_and_a_refusal(tree, hierarchy, scaling, steps, device):
    devices, messages = launch(tree, hierarchy, scaling, f"{steps} bind_comm set_cpu")
    assert devices == [device] * 2 and "cpu0 is not among the devices" in messages
