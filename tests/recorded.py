"""Compares `tilebind ls` with what tests/rig/sycl_probe printed."""

from support import HIERARCHY, SELECTOR, ask, tilebind


def as_recorded(listing, left_by_mask, hierarchy):
    """The driver counts cards after the mask, and outside COMBINED a tile that is alone on its card has no number."""
    leaves = [leaf["name"] for root in left_by_mask for leaf in root["sub_devices"] or [root]]
    cards = list(dict.fromkeys(leaf.split(".")[0] for leaf in leaves))

    def place(name):
        card, _, tile = name.partition(".")
        alone = sum(leaf.startswith(card + ".") for leaf in leaves) == 1 and hierarchy != "COMBINED"
        return str(cards.index(card)) + ("" if alone or not tile else "." + tile)

    def describe(device):
        if device["type"] == "cpu":
            return {"is": "cpu"}
        described = {"is": place(device["name"]), "compute_units": 512 * max(1, len(device["sub_devices"]))}
        if device["is_component"]:
            described["is_component"] = True
        if device["sub_devices"]:
            described["sub_devices"] = [describe(part) for part in device["sub_devices"]]
        return described

    composites = [
        {"is": place(card["name"]), "compute_units": 512 * len(card["components"])} for card in listing["composites"]
    ]
    return {"roots": [describe(device) for device in listing["devices"]], "composites": composites}


def by_the_specification(case):
    """Undoes DPC++'s three departures: hash order, and components and composite devices under COMPOSITE."""
    if case["env"].get(HIERARCHY) == "COMBINED":
        return {"roots": case["roots"], "composites": sorted(case["composites"], key=lambda card: int(card["is"]))}

    def plain(device):
        kept = {key: value for key, value in device.items() if key != "is_component"}
        return {**kept, "sub_devices": [plain(part) for part in kept["sub_devices"]]} if "sub_devices" in kept else kept

    return {"roots": [plain(root) for root in case["roots"]], "composites": []}


def assert_predicts(case):
    node, env = ["--node", f"pvc:{case['cards']}x{case['tiles']}"], case["env"]
    if "fails" in case:
        assert "makes SYCL throw" in tilebind("ls", *node, env=env, status=2).stderr, env
        return
    left_by_mask = ask("ls", *node, env={name: value for name, value in env.items() if name != SELECTOR})["devices"]
    predicted = as_recorded(ask("ls", *node, "--opencl", "cpu", env=env), left_by_mask, env.get(HIERARCHY))
    assert predicted == by_the_specification(case), env
