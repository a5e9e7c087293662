"""A file that a command overwrites is replaced whole or not at all."""

import pytest
from support import TILEBIND, execute, tilebind

SAVERS = [["snapshot", "--node", "aurora", "-o"], ["plan", "--node", "aurora", "--svg"]]


@pytest.mark.parametrize("command", SAVERS, ids=lambda words: words[0])
@pytest.mark.parametrize("trouble", ["head -c 8192 /dev/zero >full 2>/dev/null", "ulimit -f 1"])
def test_the_earlier_file_stays_when_there_is_no_room(tmp_path, command, trouble):
    script = f"""mount -t tmpfs -o size=8k none {tmp_path} && cd {tmp_path} && echo earlier >saved
        ({trouble}; "$@" saved); echo $?; rm -f full; ls -A; cat saved"""
    result = execute("unshare", "-rm", "sh", "-c", script, "sh", TILEBIND, *command)
    assert result.stdout.split() == ["2", "saved", "earlier"] and "cannot write" in result.stderr


def test_a_link_and_a_mode_are_kept(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("earlier")
    file.chmod(0o640)
    link.symlink_to(file)
    tilebind(*SAVERS[0], link)
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert file.read_text() == tilebind(*SAVERS[0], "/dev/stderr").stderr != ""
