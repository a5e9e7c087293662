"""Runs the commands and the Python in the docs, and compares what they print."""

import re
import socket
import sys

import pytest
from manual import PAGES, broken_links
from support import BUILD, ROOT, execute, tilebind

WALKTHROUGH = ROOT / "docs" / "walkthrough.md"
ON_POLARIS = (
    "plans.md",
    "guarantees.md",
    "frameworks.md",
    "threads.md",
    "options.md",
    "launchers.md",
    "applications.md",
    "troubleshooting.md",
)


def blocks(language):
    found = [
        (page.name, block)
        for page in PAGES
        if page != WALKTHROUGH
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
    ]
    return [pytest.param(block, id=name) for name, block in found]


def console(command, folder, on_polaris):
    """`./app` does nothing, and `./where` prints what its rank got."""
    scripts = {
        "app": "true",
        "mpiexec": 'exec mpiexec.mpich "$@"',
        "where": 'echo "rank ${MPI_LOCALRANKID:-0}: ${TILEBIND_DEVICE:-unbound}, CPUs$(taskset -cp $$ | cut -d: -f2)"',
    }
    for name, line in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    rig = [ROOT / "tests/rig/many-cpus", 64, "env", "TILEBIND_NODE=polaris"] if on_polaris else []
    return execute(
        *rig, "bash", "-c", f"PATH={folder}:{BUILD}:$PATH; exec 2>&1; {command}", cwd=folder, status=None
    ).stdout


@pytest.mark.parametrize("block", blocks("console"))
def test_console(block, tmp_path, request):
    """A line of "..." stands for any lines, and `cat` makes a script."""
    for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        if re.fullmatch(r"cat \w+\.sh", command):
            (tmp_path / command[4:]).write_text(shown)
        output = console(command, tmp_path, request.node.callspec.id.startswith(ON_POLARIS))
        pattern = "".join(r"(.*\n)*?" if line == "..." else re.escape(line) + r" *\n" for line in shown.splitlines())
        assert re.fullmatch(pattern, output.replace(f"on {socket.gethostname()} ", "on node1 ")), (
            f"$ {command}\n{output}"
        )


def without_ids(text):
    """Process ids differ from run to run, and so does the width of their column."""
    return re.sub(
        r" +",
        " ",
        re.sub(r"^\d+(?= +\d+ +app)|(?<=by process )\d+|\d+(?=; taskset| +# Next)| +$", "", text, flags=re.M),
    )


def test_the_walkthrough(tmp_path):
    """One shell runs it all, with real MPICH on a pretended Polaris node. Here `./app` waits."""
    source = "#include <stdio.h>\n#include <unistd.h>\n"
    source += 'int main(void) { FILE* f = fopen("up", "a"); fputc(0, f); fclose(f); pause(); }'
    execute("cc", "-x", "c", "-", "-o", tmp_path / "app", input=source)
    (tmp_path / "mpiexec").write_text('#!/bin/sh\nexec mpiexec.mpich "$@"\n')
    (tmp_path / "mpiexec").chmod(0o755)
    text = "".join(re.findall(r"^```console\n(.*?)^```", WALKTHROUGH.read_text(), re.S | re.M))
    steps = [step.partition("\n") for step in re.split(r"^\$ ", text, flags=re.M)[1:]]
    script = f"PATH={tmp_path}:{BUILD}:$PATH; exec 2>&1; trap 'kill $!' EXIT\n"
    for command, _, _ in steps:
        if command.endswith("&"):
            command = f': >up; {command[:-1]} >/dev/null & until [ "$(wc -c <up)" = 4 ]; do sleep 0.05; done'
        script += f"echo '$ '; {command}{'; wait' * command.startswith('kill')}\n"
    env = {
        "TILEBIND_NODE": "polaris",
        "HWLOC_THISSYSTEM": 1,
        "HWLOC_SYNTHETIC": "pack:1 numa:4 core:8 pu:2(indexes=2*32:1*2)",
    }
    rig = [ROOT / "tests/rig/many-cpus", 64, "env", "-u", "HWLOC_COMPONENTS"]
    output = execute(*rig, "bash", "-c", script + "trap - EXIT", env=env, cwd=tmp_path).stdout
    assert without_ids(output) == without_ids("".join(f"$ \n{shown}" for _, _, shown in steps))


@pytest.mark.parametrize("block", blocks("cpp") + blocks("c"))
def test_code_compiles_and_runs(block, tmp_path):
    language = "c" if "<tilebind.h>" in block else "c++"
    compiler = ["cc"] if language == "c" else ["c++", "-std=c++17"]
    execute(*compiler, f"-I{ROOT}/include", "-x", language, "-", f"-L{BUILD}", "-ltilebind", input=block, cwd=tmp_path)
    assert (
        execute(tmp_path / "a.out", env={"LD_LIBRARY_PATH": BUILD}).stdout.strip()
        == re.search(r"Prints: (.*?)( \*/)?$", block, re.M)[1]
    )


def test_the_messages_that_troubleshooting_quotes_exist():
    source = re.sub(r'"\s+"', "", "".join(path.read_text() for path in (ROOT / "src").rglob("*.?pp")))
    messages = (ROOT / "docs/troubleshooting.md").read_text().partition("## By message")[2]
    quoted = [part.strip() for text in re.findall(r'"(.*?)"', messages) for part in text.split("…")]
    assert len(quoted) > 30 and [part for part in quoted if part not in source] == []


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "cli.md").read_text() == tilebind("manual", "--markdown").stdout


def test_links_lead_somewhere():
    assert broken_links(ROOT) == []


def test_the_sites_check_finds_broken_links(tmp_path):
    (tmp_path / "a.html").write_text('<p id="here"><a href="#here"></a><a href="a.html#gone"></a><img src="gone.svg">')
    found = execute(sys.executable, ROOT / "scripts/site_links.py", tmp_path, status=1).stderr
    assert re.findall(r": (.*) leads nowhere", found) == ["a.html#gone", "gone.svg"]
