"""`run` among what a real Flux 0.88 gave its tasks: their variables, their parent and the answers of `flux job`."""

import json

import pytest
from launches import shell_line
from small_node import many_cpus
from support import TILEBIND, execute, numbers, refusal, tilebind

JOB = {"FLUX_JOB_ID": "\u0192Nn8T6o", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def launch(
    folder,
    tasks,
    *,
    first=0,
    size=None,
    nodes=1,
    mask="0,1,2,3,4,5,6,7",
    gpus=1,
    answers=None,
    options=None,
    wrapper="",
):
    """The shares of one node's tasks, and their notes."""
    slot = [{"type": "core", "count": 8}, *[{"type": "gpu", "count": gpus}] * bool(gpus)]
    spec = {"resources": [{"type": "slot", "count": size or tasks, "with": slot, "label": "task"}]}
    spec["attributes"] = {"system": {"shell": {"options": options or {}}}}
    for name, answer in {"jobspec": spec, **(answers or {})}.items():
        (folder / name).write_text(json.dumps(answer))
    (folder / "flux").write_text(f'#!/bin/sh\nexec cat {folder}/"${{4:-$2}}"\n')
    (folder / "flux").chmod(0o755)
    (folder / "flux-shell").symlink_to("/bin/sh")
    run = shell_line(TILEBIND, "run", "--node", "frontier", "--dry-run", "--json", "--wait", 30)
    script = f"PATH={folder}:$PATH; " + "".join(
        f"FLUX_TASK_LOCAL_ID={local} FLUX_TASK_RANK={first + local} CUDA_VISIBLE_DEVICES={mask.format(local)} "
        f"{wrapper.format(local)} {run} >{local}.json & "
        for local in range(tasks)
    )
    env = JOB | {"FLUX_JOB_SIZE": size or tasks, "FLUX_JOB_NNODES": nodes, "TILEBIND_MEETING": folder / "meeting"}
    said = execute(*many_cpus(128), folder / "flux-shell", "-c", script + "wait", env=env, cwd=folder).stderr
    return [json.loads((folder / f"{local}.json").read_text() or "null") for local in range(tasks)], said


def devices(shares):
    return sorted(",".join(device["name"] for device in share["devices"]) for share in shares)


@pytest.mark.parametrize(("first", "tasks"), [(0, 8), (8, 4)])
def test_a_packed_job_is_counted_by_its_task_map(tmp_path, first, tasks):
    mask = ",".join(map(str, range(tasks)))
    shares, _ = launch(
        tmp_path, tasks, first=first, size=12, nodes=2, mask=mask, answers={"taskmap": [[0, 1, 8, 1], [1, 1, 4, 1]]}
    )
    assert devices(shares) == [f"gpu{gpu}" for gpu in range(tasks)]


def test_a_cyclic_task_map(tmp_path):
    shares, _ = launch(
        tmp_path,
        2,
        size=3,
        nodes=2,
        mask="0,1",
        wrapper="FLUX_TASK_RANK=$((2 * {}))",
        answers={"taskmap": [[0, 2, 1, 1], [0, 1, 1, 1]]},
    )
    assert devices(shares) == ["gpu0", "gpu1"]


@pytest.mark.parametrize("answers", [{}, {"taskmap": "none"}, {"taskmap": [[0, 1]]}], ids=str)
def test_without_an_answer_there_is_no_guess(tmp_path, answers):
    shares, said = launch(tmp_path, 1, size=12, nodes=2, answers=answers)
    assert shares[0]["keep_cpus"] and shares[0]["env"] == {} and "--ranks '{{node.ntasks}}'" in said


def test_gpus_per_task_all_go_to_the_task(tmp_path):
    assert devices(launch(tmp_path, 4, gpus=2)[0]) == ["gpu0,gpu1", "gpu2,gpu3", "gpu4,gpu5", "gpu6,gpu7"]


def test_a_job_that_asked_for_no_gpu_runs_and_is_told(tmp_path):
    shares, said = launch(tmp_path, 2, mask="-1", gpus=0)
    assert devices(shares) == ["", ""] and said.count("this job asked for no GPU") == 1
    env = {"FLUX_TASK_LOCAL_ID": 0, "FLUX_JOB_SIZE": 1, "FLUX_JOB_NNODES": 1, "CUDA_VISIBLE_DEVICES": -1}
    assert "asked for no GPU" in refusal("run", "--node", "frontier", "--gpus-per-rank", 2, "true", env=env, status=125)


def test_stacked_masks_are_named(tmp_path):
    shares, said = launch(tmp_path, 3, mask="{}", wrapper="ROCR_VISIBLE_DEVICES={}")
    assert devices(shares) == ["", "", "gpu0"] and said.count("is stacked on ROCR_VISIBLE_DEVICES") == 2


def test_a_job_that_flux_does_not_bind_keeps_to_its_cores(tmp_path):
    resources = {"execution": {"R_lite": [{"rank": "1", "children": {"core": "40-55", "gpu": "0-1"}}]}}
    shares, _ = launch(tmp_path, 2, mask="0,1", options={"cpu-affinity": "off"}, answers={"R": resources})
    assert {cpu for share in shares for cpu in numbers(share["cpus"])} == {*range(40, 56), *range(104, 120)} - {
        40,
        48,
        104,
        112,
    }


def test_the_part_of_the_node_that_flux_writes_for_a_job_is_not_the_node(tmp_path):
    for name, cores in (("hwloc.xml", 77), ("whole.xml", 99)):
        execute("lstopo-no-graphics", "-i", f"core:{cores} pu:1", tmp_path / name)
    env = {"HWLOC_XMLFILE": tmp_path / "hwloc.xml"}

    def cpus(**more):
        return json.loads(tilebind("snapshot", env=env | more).stdout)["allowed_cpus"]

    assert cpus() == "0-76"
    assert cpus(FLUX_JOB_TMPDIR=tmp_path) == json.loads(tilebind("snapshot").stdout)["allowed_cpus"]
    assert cpus(FLUX_JOB_TMPDIR=tmp_path, FLUX_HWLOC_XMLFILE=tmp_path / "whole.xml") == "0-98"
