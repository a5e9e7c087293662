import os
import pty
import subprocess
from xml.etree import ElementTree

from support import TILEBIND, clean_environment, refusal, tilebind, write_node

SVG = "{http://www.w3.org/2000/svg}"


def on_terminal(*arguments, env=None, feed=None):
    main, side = pty.openpty()
    process = subprocess.Popen(
        [TILEBIND, *arguments], stdin=subprocess.PIPE, stdout=side, stderr=side, env=clean_environment(env)
    )
    os.close(side)
    seen = b""
    try:
        while chunk := os.read(main, 4096):
            seen += chunk
            if feed and b"lines read" in seen:
                process.stdin.write(feed.encode())
                process.stdin.close()
                feed = None
    except OSError:  # The other side has closed.
        os.close(main)
    process.wait()
    return seen.decode()


def test_colour_is_for_terminals_without_no_color():
    assert "\033[" in on_terminal("plan", "--node", "aurora")
    plain = on_terminal("plan", "--node", "aurora", env={"NO_COLOR": "1"})
    assert "socket 1" in plain and "\033" not in plain
    assert "socket 1" not in tilebind("plan", "--node", "aurora").stdout
    assert "\033" not in tilebind("plan", "--node", "aurora", "--draw").stdout


def test_a_waiting_audit_shows_progress():
    assert "0 lines read" in on_terminal("audit", feed=tilebind("report").stdout)


def test_faults_are_marked(tmp_path):
    arguments = ["audit", "--node", "aurora", "--depth", 8, "-n", 12, "--draw", "--svg", tmp_path / "a.svg"]
    assert tilebind(*arguments, status=1).stdout.count("6!") == 8
    boxes = ElementTree.parse(tmp_path / "a.svg").iter(f"{SVG}rect")
    assert sum(box.get("stroke") == "#c1121f" for box in boxes) == 8


def test_outside_text_stays_text(tmp_path):
    node = write_node(tmp_path, [{"vendor": "nvidia"}], name='<script>&"é\033\uffff')
    assert "\033" not in tilebind("plan", "--node", node, "--draw", "--svg", tmp_path / "a.svg").stdout
    assert ElementTree.parse(tmp_path / "a.svg").find(f"{SVG}text").text.startswith('<script>&"é')
    assert "no/a.svg" in refusal("plan", "--node", node, "--svg", tmp_path / "no/a.svg")
