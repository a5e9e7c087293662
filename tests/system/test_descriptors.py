"""`tilebind info` beside DPC++ 2026, on Intel's driver."""

import re

import pytest
from driver_trees import IntelTree, needs_drivers
from support import HIERARCHY, ROOT, TILEBIND, execute, json_lines
from sycl_releases import NEWER

pytestmark = [
    needs_drivers,
    pytest.mark.slow,
    pytest.mark.xdist_group("descriptors"),
    pytest.mark.skipif(not NEWER.exists(), reason="needs DPC++ 2026, which ./dev test --slow sets up"),
]


def test_the_table_has_every_descriptor_of_the_header():
    header = (NEWER / "include/sycl/ext/intel/info/device.hpp").read_text()
    declared = re.findall(r"^struct (\w+)", header.partition("namespace info::device")[2].partition("esimd")[0], re.M)
    table = (ROOT / "src/inspect/live/intel_descriptors.def").read_text()
    assert len(declared) == 26 and set(re.findall(r"^\w+_DPCTL\((\w+)", table, re.M)) == set(declared)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "probe"
    flags = ["-std=c++17", "-w", f"-idirafter{NEWER}/include", NEWER / "lib/libsycl.so.9", f"-Wl,-rpath,{NEWER}/lib"]
    execute("c++", ROOT / "tests/rig/sycl_descriptors.cpp", *flags, "-o", program)
    return program


@pytest.mark.parametrize(
    ("products", "env"),
    [
        (["max1550", "b580", "flex170"], {HIERARCHY: "COMPOSITE"}),
        (["max1550"], {HIERARCHY: "FLAT", "ZEX_NUMBER_OF_CCS": "0:4"}),
    ],
    ids=["cards", "tiles in slices"],
)
def test_the_newest_descriptors_have_sycls_values(probe, tmp_path, products, env):
    tree = IntelTree(tmp_path, {f"0000:{index + 1}8:00.0": product for index, product in enumerate(products)})
    theirs = json_lines(tree.on_driver(probe, LD_LIBRARY_PATH=NEWER / "lib", **env).stdout)
    assert len(theirs) > 1
    for number, expected in enumerate(theirs):
        [info] = json_lines(tree.on_driver(TILEBIND, "info", "--json", f"level_zero:{number}", **env).stdout)
        assert info["intel"].items() >= expected.items()
