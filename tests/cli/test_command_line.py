"""What all commands share: how options are spelt, and their help."""

import re

import pytest
from support import execute, refusal, tilebind


@pytest.mark.parametrize(
    "options",
    [["-qn", 1], ["-qn1"], ["-n1", "-q"], ["-N", 1], ["--ranks=1"], ["--RANKS", 1], ["--no-smt", "--no-per"]],
    ids=str,
)
def test_the_program_starts_after_the_options(options):
    assert tilebind("run", "--node", "pvc:1x2", *options, "echo", "-n", "--smt").stdout == "--smt"


def test_an_unknown_option_is_named():
    assert "--no-json" in refusal("plan", "--no-json")
    assert "--smtt" in refusal("run", "--smtt", "true", status=125)


def test_every_commands_help_ends_in_an_example_of_it():
    listed = tilebind("--help").stdout.partition("Subcommands:")[2].partition("Example:")[0]
    commands = re.findall(r"^  (\w+) ", listed, re.M)
    assert len(commands) >= 12
    for command in commands:
        heading, example = tilebind(command, "--help").stdout.rstrip().splitlines()[-2:]
        assert heading == "Example:" and f"tilebind {command}" in example
        execute("bash", "-n", "-c", example)


@pytest.mark.parametrize("words", [["-qh"], ["-h"], ["-n", 2, "--help"]], ids=str)
def test_help_lists_every_option_however_it_is_asked_for(words):
    assert "--cores-per-rank" in tilebind("run", *words).stdout
    assert tilebind("run", *words).stdout == tilebind("run", "--help").stdout


@pytest.mark.parametrize("words", [[], ["run"]], ids=str)
def test_help_leads_with_the_line_to_type_and_five_options(words):
    text = tilebind(*words, "--help").stdout
    assert "mpiexec -n 12 tilebind run -- ./app" in "".join(text.splitlines()[:5])
    assert set(re.findall(r"^  (--[a-z-]+)", text, re.M)[:5]) == {
        "--keep-gpus",
        "--see",
        "--fill",
        "--num-threads",
        "--mps",
    }


def test_help_names_the_line_for_torchrun_and_the_manual():
    text = tilebind("--help").stdout
    assert "-m tilebind.torch" in text and "share/doc/tilebind/README.md" in text


def test_help_lists_every_command():
    commands = re.findall(r"^## tilebind (\w+)", tilebind("manual", "--markdown").stdout, re.M)
    assert sorted(re.findall(r"^  (\w+)  ", tilebind("--help").stdout, re.M)) == sorted(commands)
