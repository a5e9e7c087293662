"""Both releases of DPC++ on Intel's driver: in its null mode, and in its hardware mode with slices and unlike cards."""

import pytest
from driver_trees import IntelTree, needs_drivers
from random_settings import random_cases
from support import HIERARCHIES, HIERARCHY, MASK, RIG, TILEBIND, ask, execute, json_lines, sycl_environment

pytestmark = [needs_drivers, pytest.mark.slow]


def outline(devices, below_a_card=False):
    """DPC++ offers the driver's slices only as parts of a card's tiles."""
    kept = [one for one in devices if below_a_card or one["name"].count(".") < 2]
    return [
        (one["name"], one["filter"], one["ordinals"], outline(one["sub_devices"], not one["filter"])) for one in kept
    ]


def assert_listed_as_predicted(live, release, env):
    assert live.returncode == 0, live
    [listing] = json_lines(live.stdout)
    predicted = ask("ls", "--opencl", release.opencl, env=env)
    assert outline(listing["devices"]) == outline(predicted["devices"]), env
    assert listing["composites"] == predicted["composites"], env


def test_every_ordinal_on_random_settings(sycl_release):
    compared = 0
    for case in random_cases(seed=2, count=60):
        env = sycl_environment(case["cards"], case["tiles"], **case["env"]) | sycl_release.env
        env["TILEBIND_NODE"] = f"pvc:{case['cards']}x{case['tiles']}"
        live = execute(RIG, TILEBIND, "ls", "--live", "--json", env=env, status=None)
        if "first" in sycl_release.opencl and "SYCL refused" in live.stderr:
            assert "DPC++ 2026" in ask("ls", env=env)["notes"][0]
        if live.returncode == 2 or "number: fpga" in live.stderr:
            continue
        assert_listed_as_predicted(live, sycl_release, env)
        compared += 1
    assert compared > 20


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
@pytest.mark.parametrize(
    ("products", "settings"),
    [
        (["max1550", "max1550"], {MASK: "1", "ZEX_NUMBER_OF_CCS": "0:4"}),
        (["max1550", "max1550"], {"ZEX_NUMBER_OF_CCS": "0:2,1:4"}),
        (["max1550"], {"ZEX_NUMBER_OF_CCS": "4"}),
        (["flex170", "max1550", "b580"], {}),
    ],
    ids=["slices", "slices by card", "stopped", "unlike families"],
)
def test_the_hardware_mode(sycl_release, hierarchy, products, settings, tmp_path):
    tree = IntelTree(tmp_path, {f"0000:{index + 1}8:00.0": product for index, product in enumerate(products)})
    env = sycl_environment(**settings, **{HIERARCHY: hierarchy}) | sycl_release.env | tree.env
    assert_listed_as_predicted(tree.on_driver(TILEBIND, "ls", "--live", "--json", **env), sycl_release, env)


def test_sycl_drops_a_card_without_tiles_beside_composite_ones(sycl_release, tmp_path):
    tree = IntelTree(tmp_path, {"0000:18:00.0": "max1550", "0000:28:00.0": "max1100"})
    env = sycl_environment(**{HIERARCHY: "COMBINED"}) | sycl_release.env | tree.env
    [live] = json_lines(tree.on_driver(TILEBIND, "ls", "--live", "--json", **env).stdout)
    assert [device["name"] for device in live["devices"] if device["type"] == "gpu"] == ["gpu0.0", "gpu0.1"]
    [finding] = ask("explain", env=env, status=1)["findings"]
    assert finding["kind"] == "sycl_drops_card" and "gpu1" in finding["message"]
