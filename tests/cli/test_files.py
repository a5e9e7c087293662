"""Files as people save them, files past the limits, and what earlier releases stored."""

import gzip
import json
import resource

import pytest
from support import ROOT, SANITIZED, ask, column, execute, plan, refusal, tilebind, write_node

FIXTURES = ROOT / "tests" / "fixtures"


def within_a_gibibyte():
    # The sanitizers reserve terabytes of address space.
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


@pytest.fixture(params=["snapshot", "xml"])
def saved(request):
    if request.param == "snapshot":
        return tilebind("snapshot", "--node", "frontier").stdout
    return execute("lstopo-no-graphics", "-i", "pack:2 numa:1 core:4 pu:2", "--of", "xml").stdout


def test_line_ends_a_byte_order_mark_and_any_name(saved, tmp_path):
    clean, odd = tmp_path / "clean", tmp_path / "My Node (1).TXT"
    clean.write_text(saved)
    odd.write_bytes(("\ufeff\n" + saved + "\n\n").replace("\n", "\r\n").encode())
    assert plan(odd, "-n", 4) == plan(clean, "-n", 4) == plan("/dev/stdin", "-n", 4, input=saved)


def test_what_cannot_be_read_names_the_cause(saved, tmp_path):
    path = tmp_path / "node"
    for content, cause in [
        (saved.encode("utf-16"), "UTF-16"),
        (b"", "empty"),
        (saved[:400].encode(), str(path)),
        (b"a,b\n", "neither"),
    ]:
        path.write_bytes(content)
        assert cause in tilebind("ls", "--node", path, status=2).stderr
    assert "directory" in refusal("ls", "--node", tmp_path)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": 2}, "newer tilebind"),
        ({"allowed_cpus": "0-9"}, "4-9"),
        ({"allowed_cpus": 3}, "allowed_cpus"),
        ({"cores": [{"threads": ["0-3", "3-6"]}]}, "two cores"),
        ({"links": [{"from": "gpu0", "to": "gpu7"}]}, "gpu7"),
        ({"nics": [{"cpus": "0"}]}, "name"),
    ],
)
def test_an_inconsistent_snapshot(fields, cause, tmp_path):
    assert cause in refusal("ls", "--node", write_node(tmp_path, [{"vendor": "amd"}], **fields))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("plan --node aurora -n 2000000000", "2000000000"),
        ("plan --node aurora --cpus 0-4000000000", "4000000000"),
        ("plan --node aurora --gpus 0-2000000000", "12"),
        ("plan --node pvc:100000x2", "100000"),
        ("plan --node pvc:256x4 -n 8192 --gpus-per-rank all", "8192"),
        ("plan --node /dev/zero", "16 MiB"),
        ("audit /dev/zero", "1 MiB"),
        ("audit --node aurora --cpu-bind map_cpu:1*2000000000", "2000000000"),
    ],
)
def test_past_a_limit(arguments, named):
    assert named in refusal(*arguments.split(), preexec_fn=within_a_gibibyte)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('{"a":' * 200000, "64 deep"),
        ("<topology>" + "<object>" * 200000, "64 deep"),
        ('{"a":[' + "[]," * 5000000 + "1]}", "1048576 values"),
        ("<topology>" + "<object/>" * 200000, "2048 children"),
    ],
    ids=["json", "xml", "wide", "wide xml"],
)
def test_a_file_past_a_limit(content, named, tmp_path):
    (tmp_path / "node").write_text(content)
    assert named in refusal("ls", "--node", tmp_path / "node", preexec_fn=within_a_gibibyte)


@pytest.mark.slow
def test_large_snapshots_within_the_limits(tmp_path):
    link = {"from": "gpu0", "to": "gpu1", "bandwidth": 1}
    for fields in ({f"key{key}": 0 for key in range(300000)}, {"unknown": [{}] * 300000}, {"links": [link] * 66000}):
        assert len(ask("ls", "--node", write_node(tmp_path, [{"vendor": "amd"}] * 2, **fields))["devices"]) == 2


def test_too_many_cpu_lists(tmp_path):
    node = write_node(tmp_path, [], cores=[{"threads": ["16383"] * 16000}] * 5)
    assert "65536 CPU lists" in refusal("ls", "--node", node, preexec_fn=within_a_gibibyte)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b'<system version="1">\n<cpu numaid="0"/></system>', "NCCL"),
        (b'<?xml version="1.0"?><!-- <topology> --><svg/>', "SVG"),
        (b"<?xml version='1.0'?>\n<nvidia_smi_log/>", "nvidia-smi"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (b"<project/>", "not hwloc's"),
        (gzip.compress(b"{}"), "gzip"),
        (b"Machine (503GB total)\n", "lstopo's text"),
        (b"\tGPU0\tGPU1\tCPU Affinity\n", "nvidia-smi topo"),
        ((FIXTURES / "report-v1.txt").read_bytes(), "tilebind audit"),
        (b'{"ranks": []}', "tilebind plan"),
        (b'<topology version="3.0"></topology>', "`lstopo -i old.xml new.xml` of hwloc 2.10"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named(content, named, tmp_path):
    (tmp_path / "node").write_bytes(content)
    assert named in tilebind("ls", "--node", tmp_path / "node", status=2).stderr


def test_the_largest_plan_fits():
    assert len(plan("pvc:256x4", "-n", 8192, preexec_fn=within_a_gibibyte)) == 8192


def test_a_version_1_snapshot_opens_whole():
    path = FIXTURES / "snapshot-v1.json"
    assert ask("snapshot", "--node", path) == json.loads(path.read_text())
    assert column(plan(path, "--order", "device"), "devices") == ["gpu1.0", "gpu1.1", "gpu2.0", "gpu3.0", "gpu3.1"]


def test_version_1_report_lines_open_whole():
    verdict = ask("audit", FIXTURES / "report-v1.txt", status=1)
    assert (verdict["ranks"], verdict["damaged_lines"], verdict["missing_ranks"]) == (2, 0, 0)
    assert {finding["kind"]: finding["ranks"] for finding in verdict["findings"]} == {
        "far_memory": [1],
        "hidden_peers": [0],
    }
    later = (FIXTURES / "report-v1.txt").read_text().replace('"tilebind_report":1', '"tilebind_report":2')
    assert "newer tilebind" in refusal("audit", input=later)
