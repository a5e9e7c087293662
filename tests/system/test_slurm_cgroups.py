"""A plain user's `run`, plugin and `ps` on a booted kernel, where Slurm confines cores and GPUs by cgroups."""

import json
import os
import shutil

import pytest
from slurm_plugin import build_plugin
from slurm_rig import SUITES, release_variables
from support import ROOT, TILEBIND, execute, numbers

pytestmark = pytest.mark.slow
STEPS = {
    "per-task": "-n4 -c2 --gpus-per-task=1",
    "closest": "-n4 -c2 --gres=gpu:4 --gpu-bind=closest",
    "shards": "-n2 -c2 --gres=shard:2",
}
SCRIPT = """#!/bin/bash
show='echo $SLURM_PROCID ${TILEBIND_DEVICE:--} $(grep Cpus_allowed_list /proc/self/status | cut -f2)'
step() { timeout 90 srun -Q "$@"; }
# watch FLAGS...: what ps says from outside, while the step's tasks wait.
watch() {
    step "$@" sh -c 'echo >>up; exec sleep 60' 2>/dev/null &
    while kill -0 $! && [ "$(cat up | wc -l)" != "${1#-n}" ]; do sleep 0.3; done 2>/dev/null
    tilebind ps --json 2>/dev/null | tr -d '\\n'
    scancel -u user; wait; rm up
}
check() {
    echo "@$1 run"; step "${@:2}" --tilebind=off tilebind run -q -- sh -c "$show" | sort
    echo "@$1 asked"; step "${@:2}" --tilebind=quiet sh -c "$show" | sort
    echo "@$1 on"; step "${@:2}" sh -c "$show" 2>&1 | sort
    echo "@$1 unbound ps"; watch "${@:2}" --tilebind=off
    echo "@$1 bound ps"; watch "${@:2}" --tilebind=quiet
}
# Each rank says its GPU, whether its daemon could open that one's file, and the daemon's mask.
check_mps() {
    echo "@mps"
    step -n4 -c2 --ntasks-per-gpu=2 --gpus=2 --tilebind=off tilebind run -q --wait 60 --mps -- sh -c '
        opened=$CUDA_MPS_PIPE_DIRECTORY/opened
        echo $TILEBIND_DEVICE $(tr -d "\\n" <$opened) $CUDA_VISIBLE_DEVICES $(cat $opened-mask)' | sort
}
"""
# With no driver behind it, a file that the cgroup allows fails to open with ENXIO.
MPS_CONTROL = """#!/bin/sh
[ "$1" = -d ] || exit 0
echo $CUDA_VISIBLE_DEVICES >$CUDA_MPS_PIPE_DIRECTORY/opened-mask
for gpu in 0 1 2 3; do
    if cat /dev/nvidia$gpu 2>&1 | grep -q 'No such device'; then echo gpu$gpu; fi
done >$CUDA_MPS_PIPE_DIRECTORY/opened
"""


@pytest.fixture(scope="module", params=SUITES if "TILEBIND_TEST_LINES" in os.environ else ["24.11"])
def said(request, tmp_path_factory):
    if "TILEBIND_TEST_KERNEL" not in os.environ:
        pytest.skip("needs QEMU and a kernel, which ./dev test --slow sets up")
    env, folder = release_variables(request.param), tmp_path_factory.mktemp("confined")
    build_plugin(folder, request.param)
    shutil.copy(TILEBIND, folder)
    control = folder / "nvidia-cuda-mps-control"
    control.write_text(MPS_CONTROL)
    control.chmod(0o755)
    checks = [f"check {name} {flags}" for name, flags in STEPS.items()]
    (folder / "script").write_text(SCRIPT + "\n".join([*checks, "check_mps"]))
    env |= {
        "PLUGSTACK": f"required {folder}/tilebind_spank.so on",
        "TILEBIND_TEST_KERNEL": os.environ["TILEBIND_TEST_KERNEL"],
    }
    rig = [ROOT / "tests" / "rig" / "confined-slurm", env["SLURM_SUITE"]]
    output = execute(*rig, folder / "script", folder / "tilebind", control, env=env, timeout=700).stdout
    return dict(section.split("\n", 1) for section in output.split("@")[1:])


def tasks(text):
    return [(device, set(numbers(cpus))) for _, device, cpus in map(str.split, text.splitlines())]


@pytest.mark.xdist_group("confined")
@pytest.mark.parametrize("step", STEPS)
def test_run_and_the_plugin_give_each_task_its_own(said, step):
    found = tasks(said[f"{step} run"])
    assert found == tasks(said[f"{step} asked"])
    assert len({device for device, _ in found}) == (1 if step == "shards" else 4)
    assert all({cpu // 4 for cpu in cpus} == {int(device[3:]) // 2} for device, cpus in found)
    assert len(set().union(*(cpus for _, cpus in found))) == 2 * len(found)
    # The site's `on` is silent, and stands back from a typed --gpu-bind.
    on = tasks(said[f"{step} on"])
    assert {device for device, _ in on} == {"-"} if step == "closest" else on == found


@pytest.mark.xdist_group("confined")
@pytest.mark.parametrize("step", STEPS)
def test_ps_is_right_or_does_not_judge(said, step):
    bound, unbound = (json.loads(said[f"{step} {kind} ps"]) for kind in ("bound", "unbound"))
    assert [process["devices"][0]["name"] for process in bound["processes"]] == [
        device for device, _ in tasks(said[f"{step} run"])
    ]
    assert bound["findings"] == unbound["findings"] == [] and len(unbound["processes"]) == len(bound["processes"])


@pytest.mark.xdist_group("confined")
def test_each_rank_reaches_a_daemon_that_can_open_its_gpu(said):
    ranks = [line.split() for line in said["mps"].splitlines()]
    assert len(ranks) == 4 and len({device for device, *_ in ranks}) == 2
    assert all(opened == device and daemons_mask == mask for device, opened, mask, daemons_mask in ranks)
