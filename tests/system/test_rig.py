"""Intel's real driver and SYCL runtime, without hardware."""

import pytest
from random_settings import random_cases, recorded
from recorded import assert_predicts
from support import (
    BUILD,
    HIERARCHIES,
    HIERARCHY,
    MASK,
    MPIEXEC,
    RIG,
    SELECTOR,
    TILEBIND,
    cases,
    execute,
    json_lines,
    needs_sycl,
    needs_two_cpus,
    sycl_environment,
)

pytestmark = needs_sycl
PROBE, CHOICE = BUILD / "tests" / "sycl_probe", BUILD / "tests" / "sycl_choice"
SHAPES = [(6, 2), (2, 4), (1, 2), (3, 1)]
each_hierarchy = pytest.mark.parametrize("hierarchy", HIERARCHIES)
each_shape = pytest.mark.parametrize(("cards", "tiles"), SHAPES)


def rig(cards, tiles, hierarchy, **extra):
    return sycl_environment(cards, tiles, TILEBIND_NODE=f"pvc:{cards}x{tiles}", **{HIERARCHY: hierarchy}, **extra)


def answer(*command, **options):
    [line] = json_lines(execute(*command, **options).stdout)
    return line


@each_hierarchy
@pytest.mark.parametrize(("per", "ranks", "compute_units"), [("tile", 12, 512), ("card", 6, 1024)])
def test_a_launched_program_sees_its_device_alone(hierarchy, per, ranks, compute_units):
    launch = [*MPIEXEC["mpich"], "-n", ranks, TILEBIND, "run", "--per", per, "--", RIG, PROBE]
    seen = json_lines(execute(*launch, env=rig(6, 2, hierarchy)).stdout)
    assert [[root.get("compute_units") for root in rank["roots"]] for rank in seen] == [[compute_units, None]] * ranks


@pytest.mark.parametrize("rank", [0, 5, 10, 11])
def test_it_is_the_right_tile(rank):
    def device(see):
        run = [TILEBIND, "run", "--rank", rank, "--ranks", 12, "--order", "device", "--see", see, "--"]
        return answer(*run, RIG, CHOICE, "explicit", env=rig(6, 2, "COMBINED"))["default"]

    # The driver numbers cards after the mask, so only the unmasked run shows the card.
    assert device("own")["tile"] == rank % 2
    assert (device("all")["card"], device("all")["tile"]) == divmod(rank, 2)


@each_shape
@each_hierarchy
@pytest.mark.parametrize("module", ["", "off"], ids=["sycl", "level-zero"])
def test_verify(cards, tiles, hierarchy, module):
    for extra in ({}, {MASK: "0,1"}, {SELECTOR: "level_zero:0,1"}):
        execute(RIG, TILEBIND, "verify", env=rig(cards, tiles, hierarchy, TILEBIND_SYCL_MODULE=module, **extra))
    # The same number of tiles on other cards, and one card more.
    for wrong in (f"pvc:{cards * tiles}x1" if tiles > 1 else f"pvc:1x{cards}", f"pvc:{cards + 1}x{tiles}"):
        result = execute(
            RIG,
            TILEBIND,
            "verify",
            "--node",
            wrong,
            env=rig(cards, tiles, hierarchy, TILEBIND_SYCL_MODULE=module),
            status=1,
        )
        assert "tilebind snapshot" in result.stdout


@each_hierarchy
def test_the_live_list_is_the_predicted_one(hierarchy):
    env = rig(2, 2, hierarchy)
    live, predicted = (
        answer(RIG, TILEBIND, "ls", "--live", "--json", env=env),
        answer(TILEBIND, "ls", "--json", "--opencl", "cpu", env=env),
    )
    assert (live["devices"], live["composites"]) == (predicted["devices"], predicted["composites"])
    assert "come from the prediction" in live["notes"][0]


@pytest.mark.parametrize(
    "case",
    [case for case in cases("names.jsonl") if "gpu" in case["devices"][0]["filter"]],
    ids=lambda case: str(case["env"]),
)
def test_descriptors_are_dpctls(case):
    env = sycl_environment(case["cards"], case["tiles"], **case["env"])
    intel = answer(RIG, TILEBIND, "info", "--json", "--node", f"pvc:{case['cards']}x{case['tiles']}", "0", env=env)[
        "intel"
    ]
    assert len(intel["uuid"]) == 32 and intel.items() >= case["intel_device_info_of_first"].items()


def test_info_reaches_a_card_that_the_environment_does_not_show():
    assert (
        answer(RIG, TILEBIND, "info", "--json", "gpu1", env=rig(2, 2, "FLAT", **{MASK: "0"}))["intel"]["gpu_eu_count"]
        == 1024
    )


@each_shape
@each_hierarchy
@pytest.mark.parametrize("scaling", ["explicit", "implicit"])
def test_count_set_and_get(cards, tiles, hierarchy, scaling):
    result = answer(RIG, CHOICE, scaling, env=rig(cards, tiles, hierarchy))
    if scaling == "implicit" and hierarchy == "FLAT" and tiles > 1:
        assert "COMPOSITE or COMBINED" in result["error"]
        return
    whole = scaling == "implicit" or tiles == 1
    places = [(card, tile) for card in range(cards) for tile in ([-1] if whole else range(tiles))]
    assert result["devices"] == [
        {
            "index": index,
            "card": card,
            "tile": tile,
            "name": f"gpu{card}" if whole else f"gpu{card}.{tile}",
            "compute_units": 512 * (tiles if whole else 1),
            "context": 1 if whole else tiles,
        }
        for index, (card, tile) in enumerate(places)
    ]
    assert result["count"] == len(places) == result["last"] + 1 and str(len(places)) in result["past_the_end"]["error"]


@pytest.mark.parametrize(
    ("hierarchy", "scaling", "places"),
    [(hierarchy, "explicit", [(0, 0), (0, 1), (1, 0), (1, 1)]) for hierarchy in HIERARCHIES]
    + [(hierarchy, "implicit", [(0, -1), (1, -1)]) for hierarchy in HIERARCHIES[1:]],
)
def test_mpi_ranks_bind_themselves_without_a_mask(hierarchy, scaling, places):
    launch = [*MPIEXEC["openmpi"], "--oversubscribe", "-n", len(places), RIG, CHOICE, scaling, "mpi"]
    ranks = json_lines(execute(*launch, env=rig(2, 2, hierarchy)).stdout)
    assert sorted((rank["default"]["card"], rank["default"]["tile"]) for rank in ranks) == places
    assert {rank["count"] for rank in ranks} == {len(places)}


@needs_two_cpus
@pytest.mark.parametrize(("where", "sums"), [("cpu", ["1499500", "499500"]), ("cpu-part", ["499500"])])
def test_the_example_runs_a_kernel(where, sums):
    # Intel's CPU runtime cannot partition for a process that is bound to fewer CPUs than the machine has.
    lines = execute(
        *MPIEXEC["openmpi"], "-n", len(sums), BUILD / "examples" / "mpi_sycl", where, env=sycl_environment()
    ).stdout
    assert sorted(line.split()[-1] for line in lines.splitlines()) == sums


def test_the_library_example_hands_over_its_choice():
    example = [RIG, BUILD / "examples" / "solver_library"]
    assert (
        execute(*example, "implicit", 4, env=rig(6, 2, "COMBINED")).stdout
        == "device 4 of 6: gpu4, 1024 compute units\n"
    )
    run = [TILEBIND, "run", "--rank", 7, "--ranks", 12, "--order", "device", "--see", "job", "--"]
    assert execute(*run, *example, env=rig(6, 2, "FLAT")).stdout == "device 7 of 12: gpu3.1, 512 compute units\n"


def test_descriptors_through_the_c_api():
    program = BUILD / "tests" / "c_descriptors"
    assert set(execute(RIG, program, "gpu1.1", env=rig(2, 2, "COMPOSITE")).stdout.splitlines()) >= {
        "memory_bus_width 64 bits",
        "uuid 8680d50b070001000000000000000002 ",
        "xe_cores_per_cluster 8 ",
        "512 EUs",
    }


def test_the_prediction_holds_for_settings_that_were_never_recorded():
    for case in random_cases(seed=1, count=60):
        assert_predicts(recorded(case))
