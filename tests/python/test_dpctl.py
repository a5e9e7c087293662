"""tilebind.sycl beside the real dpctl."""

import sys
from pathlib import Path

import pytest
from support import HIERARCHIES, HIERARCHY, RIG, execute, json_lines, needs_sycl, sycl_environment

pytestmark = needs_sycl
QUESTIONS = Path(__file__).with_name("questions.py")
everywhere = pytest.mark.parametrize("hierarchy", [None, *HIERARCHIES], ids=["cpu", *HIERARCHIES])


@pytest.fixture
def site(site, sycl_release):
    """With the dpctl of each release of DPC++."""
    return site | sycl_release.env | {"PYTHONPATH": f"{sycl_release.python_path}:{site['PYTHONPATH']}".lstrip(":")}


def python(site, hierarchy, *arguments):
    env = sycl_environment(**site) | ({HIERARCHY: hierarchy} if hierarchy else {})
    return execute(*([RIG] if hierarchy else []), sys.executable, *arguments, env=env).stdout


def without_departures(answers, hierarchy):
    """The differences that docs/python.md lists."""
    kept = {}
    for question, answer in answers.items():
        if "get_composite_devices" in question and isinstance(answer[0], list):
            answer[0] = sorted(answer[0])
        is_tile = hierarchy == "COMPOSITE" and question.startswith("part")
        if not (is_tile and question.endswith((".has_aspect_is_component[]", ".composite_device[]"))):
            kept[question] = answer
    return kept


def test_which_dpctl_answers(site, sycl_release):
    assert python(site, None, "-c", "import dpctl; print(dpctl.__version__)").startswith(sycl_release.dpctl)


@everywhere
def test_the_same_answers(site, hierarchy):
    theirs, ours = (
        without_departures(json_lines(python(site, hierarchy, QUESTIONS, module))[0], hierarchy)
        for module in ("dpctl", "tilebind.sycl")
    )
    assert len(theirs) > 900
    assert {
        question: (answer, ours.get(question)) for question, answer in theirs.items() if ours.get(question) != answer
    } == {}


ARITHMETIC = ["denorm", "inf_nan", "round_to_nearest", "round_to_zero", "round_to_inf", "fma"]
ORDERS = [f"memory_order.{name}" for name in ("relaxed", "acquire", "release", "acq_rel", "seq_cst")]
SCOPES = [f"memory_scope.{name}" for name in ("work_item", "sub_group", "work_group", "device", "system")]
# No release of dpctl has these yet. Its head of August 2026 gave them for a card of the null driver.
NEWER_THAN_ANY_RELEASE = {
    "image_max_buffer_size": 0,
    "max_samplers": 0,
    "max_parameter_size": 2048,
    "mem_base_addr_align": 8,
    "error_correction_support": False,
    "is_available": True,
    "version": "12.60.7",
    "local_mem_type": "local_mem_type.local",
    "half_fp_config": [f"fp_config.{name}" for name in ARITHMETIC],
    "single_fp_config": [f"fp_config.{name}" for name in [*ARITHMETIC, "correctly_rounded_divide_sqrt"]],
    "double_fp_config": [f"fp_config.{name}" for name in [*ARITHMETIC, "correctly_rounded_divide_sqrt"]],
    "atomic_memory_order_capabilities": ORDERS,
    "atomic_fence_order_capabilities": ORDERS,
    "atomic_memory_scope_capabilities": SCOPES,
    "atomic_fence_scope_capabilities": SCOPES,
    "partition_properties": ["partition_property.partition_by_affinity_domain"],
    "partition_affinity_domains": ["numa", "next_partitionable"],
    "partition_type_property": "partition_property.no_partition",
    "partition_type_affinity_domain": "not_applicable",
}
NEWER_ATTRIBUTES = """
import json, sys, pytest, tilebind.sycl as ours
card, cpu = ours.SyclDevice("gpu"), ours.SyclDevice("cpu")
tile = card.create_sub_devices(partition="numa")[1]
assert tile.partition_type_property is ours.partition_property.partition_by_affinity_domain
assert (tile.partition_type_affinity_domain, tile.partition_properties) == ("numa", ())
assert cpu.backend_version[0].isdigit() and card.backend_version[0].isdigit()
assert [card.can_compile(one) for one in ("spirv", "spv", "opencl", "sycl")] == [True, True, False, True]
assert cpu.can_compile("ocl")
pytest.raises(ValueError, card.can_compile, "cuda")
print(json.dumps({name: getattr(card, name) for name in sys.argv[1:]}, default=str))
"""


def test_the_attributes_of_dpctls_head(site, sycl_release):
    expected = NEWER_THAN_ANY_RELEASE | {"has_aspect_ext_oneapi_ipc_memory": sycl_release.dpctl != "0.21.1"}
    assert json_lines(python(site, "COMPOSITE", "-c", NEWER_ATTRIBUTES, *expected)) == [expected]


CONVERSIONS = """
import dpctl, tilebind.sycl as ours
def family(module):
    for root in module.get_devices():
        yield root
        if root.is_cpu or root.max_compute_units > 512:
            yield from root.create_sub_devices(partition=1 if root.is_cpu else "numa")
    yield from module.get_composite_devices()
for device in family(ours):
    twin = ours.to_dpctl(device)
    assert isinstance(twin, dpctl.SyclDevice) and twin.max_compute_units == device.max_compute_units
    assert ours.from_dpctl(twin) == device
    print(device.tilebind_name, device.get_overall_ordinal(), device.get_backend_ordinal(),
          device.get_device_type_ordinal(), device.get_backend_and_device_type_ordinal())
for device in family(dpctl):
    assert ours.to_dpctl(ours.from_dpctl(device)) == device
"""
WITH_THE_CPU_FIRST = {
    "gpu1 1 1 1 1": "gpu1 2 1 1 1",
    "cpu0 2 0 0 0": "cpu0 0 0 0 0",
    "gpu1.1 3 3 3 3": "gpu1.1 4 3 3 3",
}


@pytest.mark.parametrize(
    ("hierarchy", "lines"),
    [
        (None, ["cpu0 0 0 0 0", "cpu0.0 -1 -1 -1 -1"]),
        ("COMPOSITE", ["gpu1 1 1 1 1", "gpu1.1 -1 -1 -1 -1", "cpu0 2 0 0 0"]),
        ("COMBINED", ["gpu1.1 3 3 3 3", "gpu1 -1 -1 -1 -1"]),
    ],
)
def test_conversion_and_ordinals(site, sycl_release, hierarchy, lines):
    if "first" in sycl_release.opencl:
        lines = [WITH_THE_CPU_FIRST.get(line, line) for line in lines]
    assert set(lines) <= set(python(site, hierarchy, "-c", CONVERSIONS).splitlines())


@pytest.mark.parametrize("flag", ["-s", "-l", "-f"])
def test_the_platform_list(site, flag):
    assert python(site, "FLAT", "-m", "tilebind.sycl", flag) == python(site, "FLAT", "-m", "dpctl", flag)


THEIR_TESTS = """
import sys, dpctl, dpctl.utils, pytest, tilebind.sycl as ours
for name in ours.__all__:
    if name != "utils":
        setattr(dpctl, name, getattr(ours, name))
dpctl.utils.intel_device_info = ours.utils.intel_device_info
names = ("sycl_device", "sycl_device_factory", "sycl_platform", "utils")
files = [f"{dpctl.__path__[0]}/tests/test_{name}.py" for name in names]
# The others need queues, contexts or dpctl's C API.
wanted = "(not test_utils or intel_device_info) and not cpython_api and not current_device"
wanted += " and not context and not equal_and_hash"
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-c", "/dev/null", "-k", wanted, *files]))
"""


@everywhere
def test_dpctls_own_device_tests(site, hierarchy):
    assert " passed" in python(site, hierarchy, "-c", THEIR_TESTS)
