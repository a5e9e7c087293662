"""As calls.c. Usage: calls.py tilebind|dpctl"""

import importlib
import sys
import time
import timeit

is_ours = sys.argv[1] == "tilebind"


def time_once(name, statement):
    start = time.process_time_ns()
    exec(statement, globals())
    print(f"{name}\t{time.process_time_ns() - start}")


def time_each(name, statement):
    timer = timeit.Timer(statement, timer=time.process_time, globals=globals())
    timer.timeit(1)
    rounds = 1
    while (spent := timer.timeit(rounds)) < 5e-3:
        rounds *= 2
    print(f"{name}\t{1e9 * spent / rounds}")


module = "tilebind.sycl" if is_ours else "dpctl"
time_once("import and count", f"import {module} as sycl; count = sycl.get_num_devices('level_zero')")
utils = importlib.import_module(f"{module}.utils")
device = importlib.import_module(module).get_devices("level_zero")[-1]
text = device.filter_string
time_each("`get_num_devices`", "sycl.get_num_devices('level_zero', 'gpu')")
time_each("`get_devices`", "sycl.get_devices('level_zero', 'gpu')")
time_each("`SyclDevice(filter)`", "sycl.SyclDevice(text)")
time_each("`select_gpu_device`", "sycl.select_gpu_device()")
time_each("`filter_string`", "device.filter_string")
time_each("`get_device_id`", "device.get_device_id()")
time_each("`max_compute_units`", "device.max_compute_units")
time_each("`name`", "device.name")
time_each("`composite_device`", "device.composite_device")
time_each("`intel_device_info`", "utils.intel_device_info(device)")
if is_ours:
    import tilebind

    choice = tilebind.DeviceChoice(tilebind.live_view())
    time_once("first get, unbound", "choice.get()")
    time_once("bind", "share = tilebind.bind()")
    time_once("first get, bound", "choice.get()")
    time_each("get", "choice.get()")
    time_each("count", "choice.count()")
    time_each("set", "choice.set(count - 1)")
    time_each("device", "choice.device")
    time_each("`to_dpctl(share)`", "sycl.to_dpctl(share)")
    theirs = importlib.import_module(module).to_dpctl(device)
    time_each("`from_dpctl`", "sycl.from_dpctl(theirs)")
