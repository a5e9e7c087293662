"""What one real account can do to another's launches. Each test has a /dev/shm and a /tmp of its own."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from launches import shell_line, unsanitized
from support import ROOT, SILENT_INPUT, TILEBIND, execute, write_node

pytestmark = [unsanitized, pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")]
# `us` and `them` run a command as two of the system's accounts. `hold FILE` is a task that notes its device and waits.
START = """set -e
exec 3<"$1"
for folder in /dev/shm /tmp; do mount -t tmpfs -o mode=1777 none $folder; done
mkdir -m 1777 /tmp/work; cp -r /proc/self/fd/3/. /tmp/work; cd /tmp/work
export PATH=/tmp/work:/usr/bin:/bin MPS_RECORD=/tmp/work/record
touch record; chmod -R a+rwX .
us() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }
them() { setpriv --reuid=daemon --regid=daemon --clear-groups "$@"; }
task='echo $TILEBIND_DEVICE >>held; exec sleep 100'
hold() { us tilebind run -q --node pvc:6x2 --keep-cpus --part any -- sh -c "$task" & }
await() { until [ "$(cat held 2>/dev/null | wc -l)" = $1 ]; do sleep 0.02; done; }
ours="/dev/shm/tilebind-$(id -u nobody) /tmp/tilebind-$(id -u nobody)"
"""
SHOW_DAEMON = ["--", "sh", "-c", "stat -c %U $CUDA_MPS_PIPE_DIRECTORY/control; echo $CUDA_MPS_PIPE_DIRECTORY >&2"]
WITH_MPS = shell_line(
    "us", "mpiexec.mpich", "-n", 2, "tilebind", "run", "-q", "--mps", "--keep-cpus", "--node", "node.json", *SHOW_DAEMON
)


def on_a_shared_node(script):
    """Whatever the script leaves running ends with it."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in (TILEBIND, ROOT / "tests/rig/mps/nvidia-cuda-mps-control"):
            shutil.copy(file, scratch)
        write_node(Path(scratch), [{"vendor": "nvidia"}])
        return execute(
            "unshare",
            "-mpf",
            "--mount-proc",
            "--kill-child",
            "bash",
            "-c",
            START + script,
            "bash",
            scratch,
            stdin=SILENT_INPUT,
        )


@pytest.mark.parametrize("trap", ["mkdir", "mkdir -m 777", "touch", "mkfifo", "ln -s /tmp/work"])
def test_names_that_another_user_has_taken_stop_no_farm(trap):
    script = f"for name in $ours; do them {trap} $name; them mkdir -m 777 $name-000000; done\n"
    script += "for _ in $(seq 11); do hold; done; await 11\n"
    # The farm keeps to its folder when the names are free again.
    script += "them rm -r $ours; hold; await 12; sort -u held | wc -l; find /dev/shm /tmp -name 'parts.*' | wc -l"
    result = on_a_shared_node(script)
    assert result.stdout.split() == ["12", "1"] and result.stderr == ""


def test_nor_do_they_stop_a_meeting_or_mps():
    assert on_a_shared_node(f"them mkdir $ours; {WITH_MPS}").stdout == "nobody\n" * 2


@pytest.mark.parametrize(("starter", "owner"), [("them", "nobody"), ("", "root"), ("us", "nobody")])
def test_only_ones_own_or_roots_daemon_is_used(starter, owner):
    start = f"{starter} sh -c 'umask 0; mkdir /tmp/nvidia-mps; "
    start += "CUDA_MPS_PIPE_DIRECTORY=/tmp/nvidia-mps nvidia-cuda-mps-control -d'"
    line = WITH_MPS.replace("$CUDA_MPS_PIPE_DIRECTORY/", "${CUDA_MPS_PIPE_DIRECTORY:-/tmp/nvidia-mps}/")
    result = on_a_shared_node(f"{start} >/dev/null 2>&1; {line}")
    assert result.stdout == f"{owner}\n" * 2 and ("/dev/shm/" in result.stderr) == (starter == "them")


def test_the_cache_is_on_the_node_whatever_tmpdir_is():
    script = (
        "them mkdir -m 777 shared; us env TMPDIR=$PWD/shared tilebind run -q true; ls shared; ls /dev/shm/tilebind-*"
    )
    [file] = on_a_shared_node(script).stdout.split()
    assert file.startswith("node-")
