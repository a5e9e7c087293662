"""Whole-node plans stay as they were released, since job scripts and published timings rest on them."""

import pytest
from support import cases, plan

MASKS = ("ZE_AFFINITY_MASK", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def in_one_line(share):
    env = share["env"]
    mask = next((env[name] for name in MASKS if name in env), None)
    fields = [env["TILEBIND_DEVICE"], share["cpus"], share["ccl_cpus"], share["memory"], mask]
    threads = None if share["keep_cpus"] else str(share["threads"])
    return " ".join(value or "-" for value in [*fields, env["TILEBIND_DEVICE_INDEX"], threads])


@pytest.mark.unthinned
@pytest.mark.parametrize("case", cases("plans.jsonl"), ids=lambda case: f"{case['node']} {case['request']}")
def test_the_plan_is_unchanged(case):
    assert [in_one_line(share) for share in plan(case["node"], *case["request"].split())] == case["shares"]
