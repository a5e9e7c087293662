"""Random damage to kernel files and hwloc XML, whose readers sit behind hwloc and out of libFuzzer's reach."""

import os
import random
from xml.etree import ElementTree

import pytest
from machine import Machine
from support import execute, sampled, tilebind

ROUNDS = int(os.environ.get("TILEBIND_TEST_ROUNDS", "24"))
JUNK = ["", " ", "-1", "0", "1e99", "nan", "4294967296", "9" * 40, "0x", "0-99999", "Unknown", ": :", "é\t", "a" * 5000]


def mangled(pick, text):
    at = pick.randint(0, len(text))
    return pick.choice([pick.choice(JUNK), text[:at], text[:at] + pick.choice(JUNK) + text[at:], text * 2])


@pytest.fixture
def machine(tmp_path):
    """Every vendor and fabric, and the files that only it reads."""
    made = Machine(tmp_path / "tree")
    made.i915("0000:10:00.0", "0bd5", 2)
    made.nvidia("0000:20:00.0", 0)
    made.mig(0, 1)
    made.amd("0000:30:00.0", partitions=2)
    made.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.86.15  Thu Jan 23")
    made.write("proc/net/route", "Iface\tDestination\tGateway\neth0\t00000000\t0100A8C0")
    made.write("sys/devices/system/cpu/present", "0-5")
    made.write("sys/devices/system/cpu/smt/control", "on")
    for bus, (ids, rdma) in enumerate([("15b3:101b", "mlx5_0"), ("1d0f:efa1", "rdmap1"), ("8086:24f0", "hfi1_0")]):
        folder = made.nic(f"0000:4{bus}:00.0", ids, "0207", f"eth{bus}", bus % 2, rdma=rdma)
        for name, value in {"link_layer": "InfiniBand", "rate": "200 Gb/sec (4X HDR)", "lid": "0x5"}.items():
            made.write(f"{folder}/infiniband/{rdma}/ports/1/{name}", value)
        made.write(f"{folder}/net/eth{bus}/speed", 200000)
        made.write(f"{folder}/vpd", "SMDL=CX7")
    for device in (made.root / "sys/bus/pci/devices").iterdir():
        for bound in ("current", "max"):
            (device / f"{bound}_link_speed").write_text("16.0 GT/s PCIe\n")
            (device / f"{bound}_link_width").write_text("16\n")
    return made


def assert_answers(*arguments, **options):
    for command in ("check", "plan"):
        result = tilebind(command, *arguments, status=None, **options)
        assert result.returncode in (0, 1, 2) and "internal error" not in result.stderr, result


def test_mangled_kernel_files(machine):
    pick = random.Random(1)
    assert len(machine.ask("snapshot")["nics"]) == 3
    # The CPUs and NUMA nodes are hwloc's to read.
    files = sorted(path for path in machine.root.rglob("*") if path.is_file() and "/node/" not in str(path))
    files = [path for path in files if path.parent.name != "topology" and path.name != "online"]
    for _ in sampled(range(ROUNDS)):
        saved = {path: path.read_text() for path in pick.sample(files, 12)}
        for path, text in saved.items():
            path.write_text(mangled(pick, text))
        assert_answers(env=machine.env)
        for path, text in saved.items():
            path.write_text(text)


def test_mangled_devices_in_xml(machine, tmp_path):
    pick = random.Random(1)
    xml = execute("lstopo-no-graphics", "--whole-io", "--of", "xml", env=machine.env).stdout
    assert "mlx5_0" in xml
    for _ in sampled(range(ROUNDS)):
        root = ElementTree.fromstring(xml)
        fields = [(one, "value") for one in root.iter("info")]
        keys = ("name", "subtype", "pci_type", "pci_link_speed", "pci_busid", "bridge_pci")
        fields += [(one, key) for one in root.iter("object") for key in keys if key in one.attrib]
        for one, key in pick.sample(fields, 4):
            one.set(key, mangled(pick, one.get(key)))
        ElementTree.ElementTree(root).write(tmp_path / "node.xml", encoding="utf-8", xml_declaration=True)
        assert_answers("--node", tmp_path / "node.xml")
