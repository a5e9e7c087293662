"""Asks dpctl, or what stands in for it, everything about devices, and prints the answers as JSON.

Usage: questions.py MODULE
"""

import contextlib
import ctypes
import importlib
import json
import os
import sys
import tempfile
import warnings

dpctl = importlib.import_module(sys.argv[1])
utils = importlib.import_module(f"{sys.argv[1]}.utils")
roots = dpctl.get_devices()
answers = {}
utils.intel_device_info(roots[0])  # dpctl's first call warns about a module that it imports.

FILTERS = [
    "",
    ":",
    ",",
    "gpu",
    "cpu",
    " gpu",
    "GPU",
    "gpu:1",
    "1:gpu",
    "level_zero:gpu:9",
    "gpu:0,gpu:1",
    "host",
    "acc",
    "accelerator",
    "custom",
    "opencl",
    "cuda",
    "gpu:gpu",
    "0:1",
    "gpu:0.1",
    "*",
    None,
    0,
    1.5,
    b"gpu",
]
BACKENDS = [*dpctl.backend_type, "all", "opencl", " LEVEL_ZERO ", "host", "", None, 3, dpctl.device_type.gpu]
TYPES = [*dpctl.device_type, "all", "gpu", " CPU", "host", "automatic", "custom", None, 3]
PARTITIONS = [
    1,
    2,
    512,
    0,
    -1,
    2**70,
    1.0,
    True,
    None,
    [],
    [1],
    (1, 1),
    [1, 0],
    [1, -1],
    [1, "a"],
    [999999],
    {1},
    "numa",
    "next_partitionable",
    "not_applicable",
    "L1_cache",
    "L4_cache",
    "NUMA",
    "",
]
ASPECTS = ["cpu", "gpu", ["fp64", "gpu"], (), "is_component", "warp", [1], 1, {"gpu"}, None]


def plain(value):
    if isinstance(value, dpctl.SyclDevice):
        if value in roots:
            return f"root {roots.index(value)}"
        if value.parent_device is not None:
            return f"{value.max_compute_units} units of {plain(value.parent_device)}"
        return f"card of {[index for index, root in enumerate(roots) if root.composite_device == value]}"
    if isinstance(value, dpctl.SyclPlatform):
        return f"platform {dpctl.get_platforms().index(value)}"
    if isinstance(value, (list, tuple)):
        return [type(value).__name__, *map(plain, value)]
    return type(value).__name__ if type(value).__name__ == "SyclContext" else repr(value)


@contextlib.contextmanager
def printed_into(lines):
    """dpctl prints from C++, so this takes the descriptor."""
    with tempfile.TemporaryFile("w+") as file:
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            os.dup2(saved, 1)
            os.close(saved)
            file.seek(0)
            lines += file.readlines()


def ask(label, function, *arguments, **keywords):
    printed = []
    with warnings.catch_warnings(record=True) as warned, printed_into(printed):
        warnings.simplefilter("always")
        try:
            answer = plain(function(*arguments, **keywords))
        except Exception as error:
            answer = f"raises {type(error).__name__}"
    answers[f"{label}{plain(arguments)[1:]}{keywords or ''}"] = [
        answer,
        printed,
        [one.category.__name__ for one in warned],
    ]


def ask_attributes(label, thing):
    for name in dir(thing):
        if not name.startswith("_") and name != "addressof_ref":
            is_method = callable(getattr(type(thing), name, None))
            ask(f"{label}.{name}", getattr(thing, name) if is_method else lambda name=name: getattr(thing, name))
    ask(
        f"{label} copies",
        lambda: (type(thing)(thing) == thing, hash(type(thing)(thing)) == hash(thing), thing == 1, thing.__name__),
    )
    ask(f"{label} is read-only", lambda: setattr(thing, "name", "x"))


def ask_device(label, device):
    ask_attributes(label, device)
    ask(f"{label}.intel_device_info", lambda: utils.intel_device_info(device))
    for backend, kind in ((False, False), (False, True), (True, False)):
        ask(f"{label}.get_filter_string", device.get_filter_string, include_backend=backend, include_device_type=kind)
    for peer in (roots[0], roots[-1], device, None):
        for value in ("access_supported", "atomics_supported", "other", 1):
            ask(f"{label}.can_access_peer", device.can_access_peer, peer, value=value)
        ask(f"{label}.enable_peer_access", device.enable_peer_access, peer)
        ask(f"{label}.disable_peer_access", device.disable_peer_access, peer)
    ask(f"{label}.create_sub_devices", device.create_sub_devices, 1)
    for partition in PARTITIONS:
        ask(f"{label}.create_sub_devices", device.create_sub_devices, partition=partition)


for root in roots:
    ask_device(plain(root), root)
    with contextlib.suppress(dpctl.SyclSubDeviceCreationError):
        for index, part in enumerate(root.create_sub_devices(partition=1 if root.is_cpu else "numa")):
            ask_device(f"part {index} of {plain(root)}", part)
for card in dpctl.get_composite_devices():
    ask_device(plain(card), card)
for platform in dpctl.get_platforms():
    ask_attributes(plain(platform), platform)
    for kind in TYPES:
        ask(f"{plain(platform)}.get_devices", platform.get_devices, device_type=kind)
    for verbosity in (1, 2, 3, "a"):
        ask(f"{plain(platform)}.print_platform_info", platform.print_platform_info, verbosity)
for text in FILTERS:
    ask("SyclDevice", dpctl.SyclDevice, text)
    ask("SyclPlatform", dpctl.SyclPlatform, text)
for backend in BACKENDS:
    for kind in TYPES:
        ask("get_devices", dpctl.get_devices, backend, kind)
        ask("get_num_devices", dpctl.get_num_devices, backend=backend, device_type=kind)
for required in ASPECTS:
    for excluded in ASPECTS:
        ask("select_device_with_aspects", dpctl.select_device_with_aspects, required, excluded_aspects=excluded)
for kind in ("cpu", "gpu", "accelerator"):
    ask(f"has_{kind}_devices", getattr(dpctl, f"has_{kind}_devices"))
    ask(f"select_{kind}_device", getattr(dpctl, f"select_{kind}_device"))
for name in ("select_default_device", "get_platforms", "get_composite_devices"):
    ask(name, getattr(dpctl, name))
for verbosity in (0, 1, 2, 3, None):
    ask("lsplatform", dpctl.lsplatform, verbosity=verbosity)
for enumeration in ("backend_type", "device_type", "global_mem_cache_type"):
    ask(enumeration, lambda enumeration=enumeration: list(getattr(dpctl, enumeration)))
ask("intel_device_info", utils.intel_device_info, "gpu")
print(json.dumps(answers))
