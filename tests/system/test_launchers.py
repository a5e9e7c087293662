"""Real launchers."""

import shlex

import pytest
from support import (
    MASK,
    MPIEXEC,
    OWN_CPUS,
    SHOW_RANK,
    TILEBIND,
    ask,
    execute,
    json_lines,
    needs_two_cpus,
    numbers,
    plan,
    tilebind,
)

pytestmark = needs_two_cpus
RUN = [TILEBIND, "run", "--node", "pvc:1x2", "--"]
REPORT = [TILEBIND, "report", "--node", "pvc:1x2"]


def launched(*command, rank, env=None):
    return sorted(json_lines(execute(*command, *SHOW_RANK, env=env).stdout), key=lambda got: int(got[rank]))


def assert_planned(ranks, *options):
    shares = plan("pvc:1x2", "-n", len(ranks), *options)
    assert [(got["cpus"], got.get(MASK)) for got in ranks] == [
        (numbers(share["cpus"]), share["env"].get(MASK)) for share in shares
    ]


@pytest.mark.parametrize(("name", "rank"), [("mpich", "PMI_RANK"), ("openmpi", "OMPI_COMM_WORLD_RANK")])
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["direct", "wrapped"])
def test_ranks_get_disjoint_cores(name, rank, wrapper):
    first, second = launched(*MPIEXEC[name], "-n", 2, *wrapper, *RUN, rank=rank)
    assert not set(first["cpus"]) & set(second["cpus"])
    assert_planned([first, second])


def test_open_mpis_pin_is_not_the_grant():
    openmpi, rank = [*MPIEXEC["openmpi"], "-n", 1], "OMPI_COMM_WORLD_RANK"
    assert launched(*openmpi, rank=rank)[0]["cpus"] != OWN_CPUS
    assert_planned(launched(*openmpi, *RUN, rank=rank))


def test_a_pinned_wrapper_with_a_clean_environment_is_not_the_launcher():
    names = [f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "LOCAL_RANK", "LOCAL_SIZE")]
    passed = " ".join(f"{name}=${name}" for name in names)
    wrapper = ["sh", "-c", f'exec env -i sh -c \'env "$@"; true\' sh {passed} "$@"', "sh"]
    assert_planned(launched(*MPIEXEC["openmpi"], "-n", 1, *wrapper, *RUN, rank=names[0]))


def test_the_launchers_own_affinity_is_the_grant():
    ranks = launched("taskset", "-c", OWN_CPUS[1], *MPIEXEC["mpich"], "-n", 2, *RUN, rank="PMI_RANK")
    assert [got["cpus"] for got in ranks] == [[OWN_CPUS[1]]] * 2


def test_the_inner_launcher_wins():
    assert_planned(
        launched(*MPIEXEC["openmpi"], "-n", 1, "--bind-to", "none", *MPIEXEC["mpich"], "-n", 2, *RUN, rank="PMI_RANK")
    )


@pytest.mark.parametrize(
    "launcher", [[*MPIEXEC["mpich"], "-l"], [*MPIEXEC["openmpi"], "--tag-output"]], ids=["mpich", "openmpi"]
)
def test_report_and_audit(launcher):
    verdict = ask("audit", input=execute(*launcher, "-n", 2, *RUN, *REPORT).stdout)
    assert (verdict["ranks"], verdict["findings"]) == (2, [])
    careless = execute(*launcher, "-n", 2, "taskset", "-c", OWN_CPUS[0], *REPORT, env={MASK: "0"}).stdout
    assert {finding["kind"] for finding in ask("audit", input=careless, status=1)["findings"]} == {
        "shared_cores",
        "shared_device",
        "idle_device",
    }


@pytest.mark.parametrize("options", [["-n", 2], ["-n", 1, "--cpus", OWN_CPUS[-1], "--mem", "local"]], ids=str)
def test_open_mpis_flags(options):
    flags = shlex.split(tilebind("plan", "--node", "pvc:1x2", *options, "--for", "openmpi").stdout)
    assert_planned(launched(*MPIEXEC["openmpi"], *flags, rank="OMPI_COMM_WORLD_RANK"), *options[2:])
