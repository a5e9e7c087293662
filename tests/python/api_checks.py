"""Run by test_tilebind.py, in a process that imports the built package."""

import importlib.metadata
import os

import pytest
import tilebind


def test_the_package_and_the_core_are_one_version():
    assert importlib.metadata.version("tilebind") == tilebind.__version__


def test_nodes(tmp_path):
    node = tilebind.load_node("frontier")
    assert (node.is_model, len(node.cards), node.devices[7], node.cards[4].cpus[:2]) == (True, 8, "gpu7", [0, 1])
    (tmp_path / "node").write_text(node.snapshot())
    assert tilebind.load_node(tmp_path / "node").cpus == node.cpus


def test_views_and_names():
    view = tilebind.view("aurora", {"ZE_FLAT_DEVICE_HIERARCHY": "COMBINED", "ZE_AFFINITY_MASK": "2,3"})
    tile = view.find("gpu:1")
    assert (tile.name, view.filter_string(tile), view.composite(tile).name) == ("gpu1.1", "level_zero:gpu:1", "gpu1")
    assert view.components(view.composites[0]) == view.devices and view.hidden["gpu0.0"] == "ZE_AFFINITY_MASK"
    assert view.position(tile, tilebind.device_mask("level_zero")) == 1 and not view.matching(
        tilebind.device_mask("hip")
    )
    assert view.names("0000:42:00.0")["hwloc"] == ["ze1"] and view.isolate("gpu5.0")["ZE_AFFINITY_MASK"] == "10"
    assert [finding.kind for finding in tilebind.explain("aurora", {"ZE_AFFINITY_MASK": "1-3"})] == ["mask_cut_short"]


def test_plans_take_python_values():
    share = tilebind.plan(6, "aurora", per="card", reserve=range(1, 4), smt=False, cores_per_rank=2, gpus=None).ranks[0]
    assert (share.devices, share.device_indices, share.cpus, share.memory, share.nic) == (
        ["gpu0"],
        [0],
        [4, 5],
        [0],
        "hsn0",
    )


def test_a_share_has_all_that_a_launcher_must_apply():
    env = {"GOMP_CPU_AFFINITY": "0-63"}
    share = tilebind.plan(
        4, "polaris", env, mem="prefer-local", num_threads=2, keep_gpus=True, gpu_choice="reversed"
    ).ranks[0]
    assert (share.unset, share.memory_policy, share.devices) == (["GOMP_CPU_AFFINITY"], "prefer-local", ["gpu3"])
    assert share.env["OPENBLAS_NUM_THREADS"] == "2" and "CUDA_VISIBLE_DEVICES" not in share.env


def test_choosing_and_reaching_a_device():
    view = tilebind.view("aurora", {"ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE", "TILEBIND_DEVICE": "gpu1.1"})
    choice = tilebind.DeviceChoice(view)
    assert (choice.count(), choice.get(), tilebind.DeviceChoice(view, "implicit").device.name) == (12, 3, "gpu1")
    tile = choice.device
    assert (view.pci(tile), view.number(tile), view.uuid(tile)) == ("0000:42:00.0", (1, 1), None)
    choice.set(11)
    assert choice.device == choice.devices[11]
    with pytest.raises(tilebind.BadInput, match="live view"):
        view.level_zero(tile)
    with pytest.raises(tilebind.NotFound, match="another node"):
        tilebind.view("polaris", {}).pci(choice.device)


def test_a_refused_device_leaves_the_choice():
    choice = tilebind.DeviceChoice(tilebind.view("aurora", {}))
    choice.set("gpu2.1")
    with pytest.raises(tilebind.NotFound, match="another node"):
        choice.set(tilebind.view("stampede3", {}).find("gpu0.0"))
    with pytest.raises(tilebind.NotFound, match="COMPOSITE or COMBINED"):
        choice.set("gpu2")
    assert choice.get() == 5
    choice.set(choice.view.find("gpu3.0"))
    assert choice.get() == 6


@pytest.mark.parametrize(
    ("call", "error", "named"),
    [
        (lambda: tilebind.plan(0, "aurora"), ValueError, "'0'"),
        (lambda: tilebind.plan(2, "aurora", cores=1), tilebind.BadInput, "cores-per-rank"),
        (lambda: tilebind.view("aurora", {"ONEAPI_DEVICE_SELECTOR": "gpu"}), tilebind.BadInput, "backend"),
        (lambda: tilebind.view("aurora", {}).find("gpu9"), LookupError, "gpu9"),
        (lambda: tilebind.bind(node="aurora", rank=11, ranks=12, smt=True), tilebind.Failed, "cannot bind"),
        (lambda: tilebind.bind(node="pvc:1x2", device="gpu5"), tilebind.NotFound, "gpu5"),
        (lambda: tilebind.bind(node="pvc:1x2", device=2), tilebind.NotFound, "gpu:2"),
        (lambda: tilebind.bind(node="pvc:1x2", device="cuda"), tilebind.BadInput, "no number"),
        (lambda: tilebind.bind(node="pvc:1x2", device=0, see="job"), tilebind.BadInput, "--see"),
        (lambda: tilebind.bind(node="pvc:1x2", device=0, rank=0), tilebind.BadInput, "only one"),
        (lambda: tilebind.DeviceChoice(tilebind.view("aurora", {}), "both"), tilebind.BadInput, "both"),
    ],
)
def test_errors_change_nothing(call, error, named):
    before = dict(os.environ), os.sched_getaffinity(0)
    with pytest.raises(error, match=named):
        call()
    assert (dict(os.environ), os.sched_getaffinity(0)) == before
