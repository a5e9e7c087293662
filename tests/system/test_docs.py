"""Runs the commands and the Python in the docs, and compares what they print."""

import re

import pytest
from support import BUILD, ROOT, execute, tilebind

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    found = [
        (page.name, block)
        for page in PAGES
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
    ]
    return [pytest.param(block, id=name) for name, block in found]


@pytest.mark.parametrize("block", blocks("console"))
def test_console(block, tmp_path):
    """A line of "..." stands for any lines. `./app` is a program that does nothing."""
    (tmp_path / "app").symlink_to("/bin/true")
    (tmp_path / "mpiexec").write_text('#!/bin/sh\nexec mpiexec.mpich "$@"\n')
    (tmp_path / "mpiexec").chmod(0o755)
    for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        output = execute(
            "bash", "-c", f"PATH={tmp_path}:{BUILD}:$PATH; exec 2>&1; {command}", cwd=tmp_path, status=None
        ).stdout
        pattern = "".join(r"(.*\n)*?" if line == "..." else re.escape(line) + r" *\n" for line in shown.splitlines())
        assert re.fullmatch(pattern, output), f"$ {command}\n{output}"


@pytest.mark.parametrize("block", blocks("cpp") + blocks("c"))
def test_code_compiles_and_runs(block, tmp_path):
    language = "c" if "<tilebind.h>" in block else "c++"
    compiler = ["cc"] if language == "c" else ["c++", "-std=c++20"]
    execute(*compiler, f"-I{ROOT}/include", "-x", language, "-", f"-L{BUILD}", "-ltilebind", input=block, cwd=tmp_path)
    assert (
        execute(tmp_path / "a.out", env={"LD_LIBRARY_PATH": BUILD}).stdout.strip()
        == re.search(r"Prints: (.*?)( \*/)?$", block, re.M)[1]
    )


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "cli.md").read_text() == tilebind("manual", "--markdown").stdout


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
