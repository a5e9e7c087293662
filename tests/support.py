"""What the tests share: the command, a clean environment, and the optional toolchains."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("TILEBIND_TEST_BUILD", "build")
TILEBIND = BUILD / "tilebind"
SANITIZED = BUILD.name == "build-asan"
EMULATED = BUILD.name == "emulated"
TOPOLOGIES = ROOT.parent / "shared" / "topologies"
SYCL = os.environ.get("DPCPP_ROOT")
RIG = ROOT / "tests" / "rig" / "null-gpus"
TOOLS = Path(os.environ.get("NULL_GPUS_DIR", "/none/none")).parent
HIERARCHIES = ["FLAT", "COMPOSITE", "COMBINED"]
HIERARCHY, MASK, SELECTOR = "ZE_FLAT_DEVICE_HIERARCHY", "ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR"
# Launches of Open MPI that start at once race for its folder, so each test worker has its own.
OPEN_MPI_FOLDER = tempfile.TemporaryDirectory(prefix="ompi-")
MPIEXEC = {
    "mpich": ["mpiexec.mpich"],
    "openmpi": [
        "mpiexec.openmpi",
        "--allow-run-as-root",
        "--mca",
        "plm_rsh_agent",
        "false",
        "--mca",
        "orte_tmpdir_base",
        OPEN_MPI_FOLDER.name,
    ],
}
# On a busy machine Hydra dies of SIGPIPE if it passes on the end of its input after its ranks have ended.
SILENT_INPUT, _ = os.pipe()
OWN_CPUS = sorted(os.sched_getaffinity(0))
ON_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SHOW_RANK = [sys.executable, "-S", ROOT / "tests" / "show_rank.py"]

has_rig = Path(os.environ.get("NULL_GPUS_DIR", "/none"), "complete").exists()
needs_rig = pytest.mark.skipif(not has_rig, reason="needs Intel's driver, which ./dev test sets up")
needs_sycl = pytest.mark.skipif(
    not (SYCL and has_rig), reason="needs DPC++ and Intel's driver, which ./dev test --slow sets up"
)
needs_topologies = pytest.mark.skipif(not TOPOLOGIES.is_dir(), reason=f"needs the captures in {TOPOLOGIES}")
needs_two_cpus = pytest.mark.skipif(len(OWN_CPUS) < 2, reason="needs two CPUs")


def clean_environment(extra=None):
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "NULL_GPUS_DIR") if name in os.environ}
    return {**kept, **{name: str(value) for name, value in (extra or {}).items()}}


def execute(*command, env=None, status=0, **options):
    """Runs a command in a clean environment and checks its exit status, unless that is None."""
    options.setdefault("timeout", 120)
    words = [str(word) for word in command]
    if "input" not in options:
        options.setdefault("stdin", SILENT_INPUT if any("mpiexec" in word for word in words) else subprocess.DEVNULL)
    result = subprocess.run(words, env=clean_environment(env), capture_output=True, errors="replace", **options)
    assert "Sanitizer" not in result.stderr and "runtime error:" not in result.stderr, result.stderr
    assert status in (None, result.returncode), f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


def tilebind(*arguments, **options):
    return execute(TILEBIND, *arguments, **options)


def ask(command, *arguments, **options):
    return json.loads(tilebind(command, "--json", *arguments, **options).stdout)


def refusal(*arguments, status=2, **options):
    """The one line with which a command is refused."""
    result = tilebind(*arguments, status=status, **options)
    assert result.stdout == "" and result.stderr.count("\n") == 1, result
    return result.stderr


def standing_back(*arguments, **options):
    """The one note with which `run` starts a program that it does not bind."""
    note = tilebind("run", *arguments, **options).stderr
    assert note.startswith("tilebind: nothing is bound: ") and note.count("\n") == 1, note
    return note


def plan(node, *arguments, **options):
    return ask("plan", "--node", node, *arguments, **options)["ranks"]


def column(shares, key):
    """One field, variable or the device names of every share."""
    if key == "devices":
        return [",".join(device["name"] for device in share["devices"]) for share in shares]
    return [share[key] if key in share else share["env"].get(key) for share in shares]


def visible(node, env=None, *arguments):
    return [device["name"] for device in ask("ls", "--node", node, *arguments, env=env)["devices"]]


def numbers(text):
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",") if part]
    return [number for ends in ranges for number in range(ends[0], ends[-1] + 1)]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def sampled(items):
    """Under the sanitizers a process takes fifty times as long to start, so long series are thinned out there."""
    return list(items)[:: 8 if SANITIZED or EMULATED else 1]


def cases(name):
    return json_lines((ROOT / "tests" / "cases" / name).read_text())


def write_node(folder, cards, **fields):
    """A snapshot of four cores with these cards, at ascending addresses unless they have their own."""
    cards = [{"pci": f"0000:{index + 16:02x}:00.0", "cpus": "0-3", **card} for index, card in enumerate(cards)]
    node = {"format": "tilebind-node", "version": 1, "cores": [{"threads": ["0-3"]}], "allowed_cpus": "0-3"}
    node |= {"memories": [{"id": 0, "cpus": "0-3"}], "allowed_memory": "0", "cards": cards, **fields}
    path = folder / "node.json"
    path.write_text(json.dumps(node))
    return path


def sycl_environment(cards=2, tiles=2, **extra):
    variables = {"OCL_ICD_VENDORS": f"{SYCL}/etc/OpenCL/vendors", "LD_LIBRARY_PATH": f"{SYCL}/lib"} if SYCL else {}
    return {**variables, "CARDS": cards, "TILES": tiles, **extra}


def copy_of_checkout(folder):
    """The files that git would commit, as a repository of their own."""
    listed = execute("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines()
    for name in listed:
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in (
        ["init", "-q"],
        ["add", "-A"],
        ["-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "Copy"],
    ):
        execute("git", *command, cwd=folder)
    return folder
