"""Seeded masks and selectors, well and badly typed, and what the real runtime makes of them."""

import json
import random

from support import BUILD, HIERARCHIES, HIERARCHY, MASK, RIG, SELECTOR, execute, sycl_environment

BACKENDS = ["level_zero"] * 6 + ["*", "*", "opencl", "opencl", "cuda", "LEVEL_ZERO", "native_cpu", "host", "hip"]
DEVICES = ["*", "*", "gpu", "cpu", "GPU", "fpga", "0", "1", "2", "3", "0.0", "0.1", "1.*", "*.*"]
ODD_DEVICES = ["", " 1", "1 ", "-1", "+0", "01", "1-2", "0.0.0", "*.1", "*x", "gpus", "0.*x"]
ODD_ENTRIES = ["-1", "0x1", "01", "1-3", " 2", "1.", "0.0.0", "99", "0.1x"]


def random_cases(seed, count):
    chance = random.Random(seed)

    def term(discards):
        devices = [
            chance.choice(ODD_DEVICES if chance.random() < 0.15 else DEVICES) for _ in range(chance.randint(1, 3))
        ]
        backend = chance.choice(BACKENDS)
        # Whether the OpenCL CPU device has parts depends on the machine.
        if backend in ("*", "opencl"):
            devices = [device.split(".")[0] for device in devices]
        return f"{'!' * discards}{backend}:{','.join(devices)}"

    for _ in range(count):
        cards, tiles = chance.choice([(2, 2), (3, 1), (2, 4), (1, 2)])
        env = {HIERARCHY: chance.choice(HIERARCHIES)}
        if chance.random() < 0.4:
            # Entry 0 keeps a device, without which the driver's null mode crashes.
            entries = chance.sample([*ODD_ENTRIES, "1", "2", "3", "5", "1.0", "1.1", "1.3"], 3)
            env[MASK] = ",".join([*entries, "0"])
        if chance.random() < 0.85:
            terms = [term(False) for _ in range(chance.randint(0, 2))] + [
                term(True) for _ in range(chance.randint(0, 2))
            ]
            env[SELECTOR] = chance.choice([";"] * 9 + [";;"]).join(terms) + chance.choice(["", "", "", ";"])
        if chance.random() < 0.3:
            env["UR_LOADER_PRELOAD_FILTER"] = chance.choice(["0", "0", "1", "false", "ON", "True", "y", ""])
        yield {"cards": cards, "tiles": tiles, "env": env}


def recorded(case):
    env = sycl_environment(case["cards"], case["tiles"], **case["env"])
    output = execute(RIG, BUILD / "tests" / "sycl_probe", env=env).stdout
    return case | json.loads(output[output.index("{") :])
