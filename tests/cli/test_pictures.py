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


def test_numa_nodes_show_why_a_rank_is_far():
    lists = ["--cpu-bind", "map_cpu:1,49", "--gpu-bind", "map_gpu:0,1", "--mem-bind", "map_mem:0,3"]
    sections = tilebind("audit", "--node", "frontier", *lists, "--draw", status=1).stdout.split("socket 0, ")[1:]
    assert [section.splitlines()[0] for section in sections] == [f"NUMA node {numa}" for numa in range(4)]
    assert " 0!" in sections[0] and "numa0=0" in sections[0] and "gpu0=0!" in sections[3]


def test_switches_show_which_nic_is_beside_a_gpu(tmp_path):
    def behind(switch):
        return ["0000:00", f"0000:00:0{switch}.0", f"0000:0{switch}:00.0", f"0000:0{switch}:01.0"]

    cards = [{"vendor": "nvidia", "bridges": behind(switch)} for switch in (1, 2, 3)]
    nics = [
        {"name": f"ib{switch}", "fabric": "infiniband", "cpus": "0-3", "bridges": behind(switch)} for switch in (2, 1)
    ]
    node = write_node(tmp_path, cards, nics=nics)
    drawn = tilebind(
        "plan", "--node", node, "-n", 2, "--gpus", "gpu0,gpu1", "--draw", "--svg", tmp_path / "a.svg"
    ).stdout
    rows = [" ".join(line.split()) for line in drawn.splitlines()]
    assert {"switch 1 gpu0=0 ib1=0", "switch 2 gpu1=1 ib2=1", "gpus gpu2=."} <= set(rows)
    assert "switch 2" in [text.text for text in ElementTree.parse(tmp_path / "a.svg").iter(f"{SVG}text")]
    # Report lines carry them too.
    assert (
        "switch 2" in tilebind("audit", "--draw", input=tilebind("report", "--node", node).stdout, status=None).stdout
    )
