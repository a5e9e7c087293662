"""Whole-node plans stay as release 0.1 made them, since job scripts and published timings rest on them."""

import pytest
from support import cases, plan, sampled

MASKS = ("ZE_AFFINITY_MASK", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def in_one_line(share):
    env = share["env"]
    mask = next((env[name] for name in MASKS if name in env), None)
    fields = [env["TILEBIND_DEVICE"], share["cpus"], share["ccl_cpus"], share["memory"], mask]
    return " ".join(value or "-" for value in [*fields, env["TILEBIND_DEVICE_INDEX"], env.get("OMP_NUM_THREADS")])


@pytest.mark.parametrize("case", sampled(cases("plans.jsonl")), ids=lambda case: f"{case['node']} {case['request']}")
def test_the_plan_is_unchanged(case):
    assert [in_one_line(share) for share in plan(case["node"], *case["request"].split())] == case["shares"]
