"""Shares, names and dpctl's devices. test_conversions.py runs this on two cards of two tiles, in each hierarchy."""

import os

import dpctl
import pytest
import tilebind
import tilebind.sycl as ours

HIERARCHY = os.environ["ZE_FLAT_DEVICE_HIERARCHY"]
HAS_MODULE = os.environ.get("TILEBIND_SYCL_MODULE") != "off"


def by_dpctl_alone():
    roots = dpctl.get_devices("level_zero")
    if HIERARCHY == "COMPOSITE":
        cards, tiles = roots, [tile for card in roots for tile in card.create_sub_devices(partition="numa")]
    else:
        cards, tiles = [tile.composite_device for tile in roots[::2] if HIERARCHY == "COMBINED"], roots
    return dict(zip(["gpu0.0", "gpu0.1", "gpu1.0", "gpu1.1", "gpu0", "gpu1"], [*tiles, *cards]))


@pytest.mark.parametrize(("name", "device"), by_dpctl_alone().items())
def test_one_call_each_way(name, device):
    predicted = tilebind.view().find(name)
    [share] = tilebind.plan(1, gpus=name, per="tile" if "." in name else "card").ranks
    assert [ours.to_dpctl(one) for one in (name, predicted, share, device)] == [device] * 4
    assert tilebind.bind(device=device, keep_cpus=True).devices == [name]
    if HAS_MODULE:
        same = [ours.SyclDevice(one) for one in (name, predicted, share, device)]
        assert same == [ours.from_dpctl(device)] * 4 and {one.tilebind_name for one in same} == {name}
        assert {one.parent_device is None for one in same} == {device.parent_device is None}
        assert ours.to_dpctl(same[0]) == device and tilebind.bind(device=same[0], keep_cpus=True).devices == [name]


def test_a_queue_stands_for_its_device():
    assert tilebind.bind(device=dpctl.SyclQueue(ours.to_dpctl("gpu1.0")), keep_cpus=True).devices == ["gpu1.0"]


def test_a_choices_device():
    choice = tilebind.DeviceChoice(tilebind.live_view())
    choice.set(3)
    assert ours.to_dpctl(choice.device) == by_dpctl_alone()["gpu1.1"]


@pytest.mark.parametrize("convert", [ours.to_dpctl, *[ours.SyclDevice] * HAS_MODULE])
def test_what_this_process_lacks_is_refused_with_the_way_out(convert):
    refused = [
        (tilebind.view("aurora", {}).find("gpu1.1"), "another node; use one from this node"),
        ("gpu7", "gpu0.0 to gpu1.1"),
        (tilebind.plan(2, cpu_only=0).ranks[0], "rank 0 has no GPU"),
        *[("gpu1", "COMPOSITE or COMBINED")] * (HIERARCHY == "FLAT"),
    ]
    for wanted, message in refused:
        with pytest.raises(tilebind.NotFound, match=message):
            convert(wanted)
    with pytest.raises(TypeError, match="a share"):
        convert(1)
