"""The files of `./dev release`: in a root that holds glibc 2.28 and little else, and those for Arm under emulation."""

import hashlib
import os
import re
import shutil
import sys
import zipfile

import pytest
from installs import libdir, pkg_config, tool_folder, unpack
from machine import Machine
from manual import block, broken_links
from pals import PALS, as_on_aurora, assert_recipe_holds, aurora_recipes
from support import (
    MASK,
    MPIEXEC,
    OWN_CPUS,
    ROOT,
    SHOW_RANK,
    TILEBIND,
    column,
    execute,
    json_lines,
    needs_two_cpus,
    numbers,
    plan,
)
from wheels import PIP, build_environment

PORTABLE = tool_folder("TILEBIND_TEST_PORTABLE")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("portable"),
    needs_two_cpus,
    pytest.mark.skipif(not PORTABLE or os.geteuid() != 0, reason="needs root and conda, under ./dev test --slow"),
]
PYTHON = "/opt/python/bin/python"
SOURCE = r"tilebind-[\d.]+tar.gz"
OWN_PYTHON = f"python-{sys.version_info.major}.{sys.version_info.minor}"
NOT_UNDER_QEMU = [
    "memory_policy",  # It has none.
    "signals_pass_through",  # It clears the blocked signals.
    "someone_else",  # The rig's namespace has one user.
    # It reorders the environment.
    "never_give_device_0",
    "off_changes_nothing",
    "masks_that_make_no_sense",
]
# The mounts end with the command. Python is a user's own, and brings no hwloc.
ENTER = """set -e; root=$1 python=$2; shift 2
for folder in proc sys dev; do mount --rbind /$folder "$root/$folder"; done
mount --bind -o ro "$python" "$root/opt/python"
exec chroot "$root" "$@"
"""


@pytest.fixture(scope="module")
def release():
    """Finds one of the release's files by the end of its name."""
    execute(ROOT / "dev", "release", env=os.environ, timeout=3600)
    names = (ROOT / "dist/SHA256SUMS").read_text().split()[1::2]
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    ours = [name for name in names if not name.endswith(".whl") or python in name]
    return lambda end: ROOT / "dist" / next(name for name in ours if re.search(f"{end}$", name))


@pytest.fixture(scope="module")
def root(tmp_path_factory, wheel):
    """Enterprise Linux 8's own glibc, which conda-forge repacks as its sysroot. The wheel's build fetches it."""
    folder = tmp_path_factory.mktemp("root")
    shutil.copytree(next(PORTABLE.glob("x86_64/compiler/*/sysroot/lib64")), folder / "lib64", symlinks=True)
    (folder / "lib").symlink_to("lib64")
    for name in ("proc", "sys", "dev", "tmp", "opt/python"):
        (folder / name).mkdir(parents=True)
    shutil.copy(SHOW_RANK[-1], folder)
    return folder


def inside(root):
    return ["unshare", "-m", "sh", "-c", ENTER, "enter", root, PORTABLE / OWN_PYTHON]


@pytest.fixture(scope="module")
def wheel(release):
    return release("x86_64.whl")


@pytest.fixture(scope="module")
def prefix(root, release):
    return unpack(release("x86_64.tar.gz"), root / "unpacked").rename(root / "opt/moved")


def assert_binds_two_ranks(*command, around=(), site="/opt/site"):
    env = {"TILEBIND_NODE": "pvc:1x2", "PYTHONPATH": site, "PATH": os.environ["PATH"] + ":/usr/sbin"}
    ranks = json_lines(execute(*around, *MPIEXEC["mpich"], "-n", 2, *command, env=env).stdout)
    planned = plan("pvc:1x2", "-n", 2)
    expected = list(zip(column(planned, MASK), map(numbers, column(planned, "cpus"))))
    assert sorted((got[MASK], got["cpus"]) for got in ranks) == expected


def test_the_root_is_too_old_for_the_ordinary_build(root, wheel):
    shutil.copy(TILEBIND, root / "ordinary")
    assert "libhwloc" in execute(*inside(root), "/ordinary", status=127).stderr
    asked = execute(*inside(root), PYTHON, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
    assert asked.stdout == "glibc 2.28\n"


def test_the_tarball_runs_the_main_job(root, prefix):
    assert_binds_two_ranks(*inside(root), "/opt/moved/bin/tilebind", "run", "--", PYTHON, "-S", "/show_rank.py")
    assert "No fault" in execute(*inside(root), "/opt/moved/bin/tilebind", "check", "--node", "aurora").stdout


def test_the_static_command_and_its_twin_are_one(prefix, tmp_path):
    moved = shutil.copytree(prefix, tmp_path / "moved", symlinks=True)
    (moved / "etc").mkdir()
    (moved / "etc/tilebind.conf").write_text("per = card\nnode = pvc:2x2\n")
    command = tmp_path / "link"
    command.symlink_to(moved / "bin/tilebind")
    assert "INTERP" not in execute("readelf", "-l", command).stdout and "gpu1 " in execute(command, "plan").stdout
    # A pinned process asks for its cgroup's CPUs from a thread.
    pinned = ["taskset", "-c", OWN_CPUS[0], command, "run", "printenv", "TILEBIND_DEVICE"]
    assert execute(*pinned).stdout == "gpu0,gpu1\n"
    preloaded = [ROOT / "tests/rig/many-cpus", 208, command, "run", "--node", "aurora", "--rank", 5, "-n", 6]
    assert execute(*preloaded, "printenv", "TILEBIND_DEVICE").stdout == "gpu5\n"
    shutil.rmtree(moved / "libexec")
    assert "gpu1 " in execute(command, "plan").stdout and execute(*pinned).stdout == "gpu0,gpu1\n"
    assert "libexec/tilebind" in execute(command, "verify", status=None).stderr


def test_the_recipes_for_aurora_under_pals(prefix, tmp_path):
    env = as_on_aurora(shutil.copytree(prefix, tmp_path / "site", symlinks=True))
    for ranks, options in [(12, []), *aurora_recipes()]:
        assert_recipe_holds(ranks, options, env)
    # Without the pretended CPUs nothing is preloaded, so the static copy does the work itself.
    alone = execute(PALS, "tilebind", "run", "--keep-cpus", "--gpus", "gpu5.1", "--", "printenv", MASK, env=env)
    assert alone.stdout == "11\n" and "gpu5.1" in execute(PALS, "tilebind", "ls", env=env).stdout


def test_the_tarballs_c_library_loads_there(root, prefix):
    script = (
        "import ctypes; print(ctypes.CDLL('/opt/moved/lib/libtilebind.so.1').tilebind_bind(b'?', None, 0, 1, None))"
    )
    assert execute(*inside(root), PYTHON, "-c", script).stdout == "1\n"


def test_the_wheel_runs_the_main_job(root, wheel):
    assert "manylinux_2_28" in wheel.name
    shutil.copy(wheel, root)
    execute(*inside(root), PYTHON, "-m", "pip", "install", "--no-index", "--target", "/opt/site", f"/{wheel.name}")
    assert_binds_two_ranks(*inside(root), "/opt/site/bin/tilebind", "run", "--", PYTHON, "-S", "/show_rank.py")
    assert_binds_two_ranks(*inside(root), PYTHON, "-c", "import tilebind; tilebind.bind(); import show_rank")


def test_programs_build_on_the_tarball_beside_another_hwloc(prefix, tmp_path):
    flags = [*pkg_config(prefix, "--cflags", "--libs"), "-Wl,--no-as-needed", "-lhwloc"]
    execute("cc", ROOT / "tests/cpp/c_api_test.c", *flags, "-o", tmp_path / "c")
    (tmp_path / "main.cpp").write_text("""#include <tilebind/tilebind.hpp>
        int main() try { tilebind::load_node("pvc:0x0", {}); return 1; } catch (const tilebind::Error&) {
            return tilebind::load_node("pvc:3x2", {}).cards.size() == 3 ? 0 : 1; }""")
    execute("c++", "-std=c++20", tmp_path / "main.cpp", *flags, "-o", tmp_path / "cxx")
    for program in ("c", "cxx"):
        execute(tmp_path / program, env={"LD_LIBRARY_PATH": libdir(prefix)})


@pytest.mark.parametrize(("arch", "machine"), [("x86_64", "X86-64"), ("aarch64", "AArch64")])
def test_the_files_are_whole_and_name_neither_the_build_host_nor_its_hwloc(release, arch, machine, tmp_path):
    unpack(release(f"{arch}.tar.gz"), tmp_path / "tarball")
    zipfile.ZipFile(release(f"{arch}.whl")).extractall(tmp_path / "wheel")
    shares = [*tmp_path.glob("*/*/share"), *tmp_path.glob("wheel/*/data/share")]
    assert [broken_links(share / "doc/tilebind") for share in shares] == [[], []]
    assert all("--gpus-per-rank" in (share / "man/man1/tilebind.1").read_text().replace("\\", "") for share in shares)
    files = [path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink()]
    for folder in (ROOT, PORTABLE.parent):
        assert [path for path in files if f"{folder}/".encode() in path.read_bytes()] == []
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert len(binaries) == 6
    for path in binaries:
        listing = execute("readelf", "-hdlW", "--dyn-syms", path).stdout
        assert machine in listing and not re.search(r" hwloc_|libhwloc|libstdc|R(UN)?PATH", listing), path
        # Grace systems often have pages of 64 KiB, and load nothing that is aligned to less.
        assert arch != "aarch64" or set(re.findall(r"^ +LOAD .* (\w+)$", listing, re.M)) == {"0x10000"}, path


def test_a_site_follows_the_manual(prefix, tmp_path):
    """With a folder of the test's for /opt, and an `scontrol` that prints its arguments."""
    modules = tool_folder("TILEBIND_TEST_MODULES") / "tcl/bin"
    steps = [
        f'set -e; module() {{ eval "$({modules}/modulecmd bash "$@")"; }}; scontrol() {{ echo "$@"; }}',
        block("docs/site.md", "module load").removeprefix("./dev tarball\n"),
        block("docs/site.md", "tilebind_spank.c"),
        "set +e; export SLURMD_NODENAME=n1 TILEBIND_NODE=pvc:2x2",
        block("docs/site.md", "tilebind snapshot"),
        block("docs/site.md", "scontrol"),
        "SLURMD_NODENAME=n2 TILEBIND_NODE=pvc:1x2",
        block("docs/site.md", "scontrol"),
    ]
    output = execute("bash", "-c", "\n".join(steps).replace(" /opt", f" {tmp_path}"), cwd=ROOT).stdout
    assert re.fullmatch(r"update nodename=n2 state=drain reason=.*missing_card.*\n", output)
    assert (
        f"{tmp_path}/tilebind/lib/libtilebind.so.1"
        in execute("ldd", tmp_path / "tilebind/lib/tilebind_spank.so").stdout
    )


def test_the_source_archive_runs_the_main_job(release, tmp_path):
    source = unpack(release(SOURCE), tmp_path / "unpacked")
    env = build_environment(sycl=False, base=tmp_path)
    line = block("docs/install.md", "cmake -B").replace("DIR", str(tmp_path / "prefix"))
    execute("bash", "-ec", line, env=env, cwd=source, timeout=1800)
    shutil.rmtree(source)
    assert_binds_two_ranks(tmp_path / "prefix/bin/tilebind", "run", "--", *SHOW_RANK)


def test_the_spack_recipe_names_the_archive(release):
    archive, recipe = release(SOURCE), release("package.py").read_text()
    version = execute(TILEBIND, "--version").stdout.split()[1]
    assert f'version("{version}", sha256="{hashlib.sha256(archive.read_bytes()).hexdigest()}")' in recipe
    assert f'/{archive.name}"' in recipe


@pytest.fixture(scope="module")
def on_arm(release):
    return [ROOT / "tests/rig/on-arm", next(PORTABLE.glob("aarch64/compiler/*/sysroot"))]


@pytest.fixture(scope="module")
def arm_command(release, tmp_path_factory):
    return unpack(release("aarch64.tar.gz"), tmp_path_factory.mktemp("arm")) / "bin/tilebind"


def test_the_arm_tarball_runs_the_main_job(on_arm, arm_command):
    assert_binds_two_ranks(arm_command, "run", "--", *SHOW_RANK, around=on_arm)


def test_every_package_finds_the_gpus_and_network_cards(release, on_arm, tmp_path):
    """Their hwloc is their own, so a model of a node would not show that it reads the PCI bus."""
    machine = Machine(tmp_path / "machine")
    machine.nvidia("0000:10:00.0", 0)
    machine.nic("0000:20:00.0", "15b3:1021", "0207", "ib0", 0, rdma="mlx5_0")
    env = machine.env | {"TILEBIND_CACHE": "off"}
    commands = []
    for arch in ("x86_64", "aarch64"):
        commands.append(unpack(release(f"{arch}.tar.gz"), tmp_path / arch) / "bin/tilebind")
        zipfile.ZipFile(release(f"{arch}.whl")).extractall(tmp_path / f"wheel-{arch}")
        commands += tmp_path.glob(f"wheel-{arch}/*/scripts/tilebind")
        commands[-1].chmod(0o755)
    for command in commands:
        [share] = json_lines(execute(*on_arm, command, "run", "--dry-run", "--json", env=env).stdout)
        assert ([device["pci"] for device in share["devices"]], share["nics"]) == (["0000:10:00.0"], ["ib0"]), command
    assert len(commands) == 4


def test_the_arm_tarball_plans_the_grace_nodes_alike(on_arm, arm_command):
    for node in ("alps", "jupiter", "gb200"):
        question = ["plan", "--json", "--node", node]
        assert execute(*on_arm, arm_command, *question).stdout == execute(TILEBIND, *question).stdout


def test_the_arm_tarball_passes_the_commands_tests(on_arm, arm_command, tmp_path):
    """tests/conftest.py thins them out for a folder of this name."""
    folder = tmp_path / "emulated"
    folder.mkdir()
    (folder / "tilebind").symlink_to(arm_command)
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/t", "tests/cli"]
    # The test drivers are libraries of this machine's.
    tests += ["-m", "not slow", "--ignore=tests/cli/test_drivers.py"]
    tests += ["-k", f"not ({' or '.join(NOT_UNDER_QEMU)})"]
    env = {"TILEBIND_TEST_BUILD": folder, "CI": os.environ.get("CI", "")}
    summary = execute(*on_arm, *tests, env=env, cwd=ROOT, timeout=1800).stdout
    assert int(re.search(r"(\d+) passed", summary)[1]) > 70


def test_the_arm_wheel_imports_plans_and_binds(release, on_arm, tmp_path):
    tags = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 29)]
    execute(*PIP, "install", *tags, "--no-deps", "--no-index", "--target", tmp_path, release("aarch64.whl"))
    python = PORTABLE / "aarch64" / OWN_PYTHON / "bin/python"
    script = "import os, tilebind; print(os.uname().machine, tilebind.plan(4, 'jupiter').ranks[3].devices)"
    assert execute(*on_arm, python, "-c", script, env={"PYTHONPATH": tmp_path}).stdout == "aarch64 ['gpu3']\n"
    shutil.copy(SHOW_RANK[-1], tmp_path)
    for start in (["-c", "import tilebind; tilebind.bind(); import show_rank"], ["-m", "tilebind", "run", *SHOW_RANK]):
        assert_binds_two_ranks(python, *start, around=on_arm, site=tmp_path)
