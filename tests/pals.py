"""Launches under the stand-in for PALS, on a pretended node of Aurora."""

import os
import re
import shlex

from launches import MANY_CPUS
from support import ROOT, SHOW_RANK, execute, json_lines, numbers, plan

PALS = ROOT / "tests" / "rig" / "pretend-pals"


def aurora_recipes():
    """The number of ranks and the options of each of the cookbook's plans for Aurora."""
    lines = re.findall(
        r"^\$ tilebind plan --node aurora -n (\d+)([^|>\n]*)", (ROOT / "docs/cookbook.md").read_text(), re.M
    )
    recipes = [(int(ranks), shlex.split(re.sub(r"--json|--draw|--svg \S+| 2$", "", rest))) for ranks, rest in lines]
    # The pretended node has no NUMA nodes to bind memory to. test_booted_kernel.py has those.
    return [(ranks, options) for ranks, options in recipes if not {"--for", "--mem"} & set(options)]


def as_on_aurora(prefix):
    """Gives an installation a site's file that names the node. Returns the variables of a user who has its module."""
    (prefix / "etc").mkdir(exist_ok=True)
    (prefix / "etc" / "tilebind.conf").write_text("node = aurora\n")
    return {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}


def under_pals(*words, env):
    """What each rank got, in the order of the ranks, and the notes."""
    result = execute(MANY_CPUS, 208, PALS, *words, *SHOW_RANK, env=env)
    return sorted(json_lines(result.stdout), key=lambda got: int(got["PALS_RANKID"])), result.stderr


def assert_recipe_holds(ranks, options, env):
    got, _ = under_pals("-n", ranks, "tilebind", "run", *options, "--", env=env)
    planned = plan("aurora", "-n", ranks, *options)
    assert [rank["cpus"] for rank in got] == [numbers(share["cpus"]) for share in planned], options
    for rank, share in zip(got, planned):
        for name in ("TILEBIND_DEVICE", "TILEBIND_NICS", "ZE_AFFINITY_MASK"):
            assert rank.get(name) == share["env"].get(name), options
