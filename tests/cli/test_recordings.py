"""The predicted view against answers recorded from real runtimes."""

import pytest
from recorded import assert_predicts
from support import ask, cases, sampled, tilebind, write_node


@pytest.mark.parametrize(
    "case", sampled(cases("views.jsonl")) + cases("views_edges.jsonl"), ids=lambda case: str(case["env"])
)
def test_view(case):
    assert_predicts(case)


@pytest.mark.parametrize("case", sampled(cases("names.jsonl")), ids=lambda case: str(case["env"]))
def test_filter_strings(case):
    node = ["--node", f"pvc:{case['cards']}x{case['tiles']}", "--opencl", "cpu"]
    devices = ask("ls", *node, env=case["env"])["devices"]
    assert [
        {
            "filter": device["filter"],
            "by_type": f"{device['type']}:{device['ordinals']['type']}",
            "by_backend": f"{device['backend']}:{device['ordinals']['backend']}",
            "overall": str(device["ordinals"]["overall"]),
        }
        for device in devices
    ] == case["devices"]
    for text, root in case["selects"].items():
        if root is None:
            assert tilebind("name", *node, text, env=case["env"], status=None).returncode in (1, 2), text
        else:
            assert ask("name", *node, text, env=case["env"])["name"] == devices[root]["name"], text


@pytest.mark.parametrize(
    "case",
    cases("cuda_visible_devices.jsonl") + cases("cuda_visible_devices_edges.jsonl"),
    ids=lambda case: case["CUDA_VISIBLE_DEVICES"],
)
def test_cuda_mask(case, tmp_path):
    node = write_node(tmp_path, [{"vendor": "nvidia", "uuid": uuid} for uuid in case["gpus"]])
    env = {"CUDA_VISIBLE_DEVICES": case["CUDA_VISIBLE_DEVICES"]}
    if case["cuInit"] == 101:
        assert "keeps CUDA from starting" in tilebind("ls", "--node", node, env=env, status=2).stderr
    else:
        assert len(ask("ls", "--node", node, env=env)["devices"]) == case["count"]
