"""The variables by which a runtime or a framework picks its device, and the signs that it will pick another."""

import pytest
from launches import LAUNCHERS, Launch, run, unsanitized, wrapper
from support import column, plan, tilebind, write_node

DEFAULT_DEVICE = ["OMP_DEFAULT_DEVICE", "ACC_DEVICE_NUM", "KOKKOS_DEVICE_ID"]


def notes(*program, options=(), env=None):
    return tilebind(
        "run", "--node", "polaris", "--rank", 0, "-n", 4, "--dry-run", *options, "--", *program, env=env
    ).stderr


def test_jax_is_told_the_ranks_own_devices():
    assert column(plan("polaris", "-n", 4), "JAX_LOCAL_DEVICE_IDS") == ["0"] * 4
    assert column(plan("polaris", "-n", 2, "--fill"), "JAX_LOCAL_DEVICE_IDS") == ["0,1"] * 2
    assert column(plan("polaris", "-n", 1, "--fill"), "JAX_LOCAL_DEVICE_IDS") == [None]


@pytest.mark.parametrize("name", [*DEFAULT_DEVICE, "JAX_LOCAL_DEVICE_IDS"])
def test_among_its_peers_a_rank_defaults_to_its_own(name):
    assert column(plan("polaris", "-n", 4, "--see", "job"), name) == list("3210")
    assert column(plan("polaris", "-n", 4, env={name: 2}), name) == ["0"] * 4
    assert column(plan("polaris", "-n", 4, "--keep-gpus", env={name: 2}), name) == [None] * 4


def test_nothing_is_written_where_device_0_is_right():
    assert not set(DEFAULT_DEVICE) & set(plan("polaris", "-n", 4)[1]["env"])


def test_kokkos_counts_inside_its_own_list():
    env = {"KOKKOS_VISIBLE_DEVICES": "0,1,2,3"}
    assert column(plan("polaris", "-n", 4, env=env), "KOKKOS_VISIBLE_DEVICES") == ["0"] * 4
    shares = plan("polaris", "-n", 4, "--see", "job", env=env)
    assert column(shares, "KOKKOS_VISIBLE_DEVICES") == list("3210") and column(shares, "KOKKOS_DEVICE_ID") == ["0"] * 4


@unsanitized
def test_a_second_binding_renames_the_default_device():
    launch = Launch(
        "polaris", *LAUNCHERS["mpich"], "-n", 4, *run("polaris", "--see", "job"), *run("polaris", "--see", "own")
    )
    assert (
        launch.column("OMP_DEFAULT_DEVICE") in ([None] * 4, ["0"] * 4)
        and launch.column("JAX_LOCAL_DEVICE_IDS") == ["0"] * 4
    )


def test_ranks_that_share_a_device_learn_their_place():
    shares = plan("polaris", "-n", 5, "--order", "device")
    assert (
        column(shares, "TILEBIND_DEVICE_RANKS").count("2") == 2
        and column(shares, "TILEBIND_DEVICE_RANKS").count(None) == 3
    )
    assert column(plan("polaris", "-n", 8), "TILEBIND_DEVICE_RANK") == list("01010101")


@unsanitized
def test_peers_that_cannot_be_shown_are_named():
    launch = [*LAUNCHERS["mpich"], "-n", 4, *wrapper("CUDA_VISIBLE_DEVICES=$r")]
    assert Launch("polaris", *launch, *run("polaris", "--see", "job")).notes.count("--see job cannot show") == 1
    assert Launch("polaris", *launch, *run("polaris", "--see", "job", "--strict"), status=125).ranks == []


def test_by_rank_takes_the_linked_gpus_that_the_program_would_take(tmp_path):
    cards = [{"vendor": "nvidia", "cpus": "0-1" if card < 4 else "2-3"} for card in range(8)]
    links = [{"from": f"gpu{card}", "to": f"gpu{card + 1}", "bandwidth": 100000} for card in range(0, 8, 2)]
    node = write_node(tmp_path, cards, links=links)
    assert column(plan(node, "-n", 2, "--see", "by-rank"), "devices") == ["gpu0", "gpu1"]
    masked = plan(node, "-n", 2, "--see", "by-rank", env={"CUDA_VISIBLE_DEVICES": "6,7,0,1"})
    assert column(masked, "devices") == ["gpu6", "gpu7"]


def test_an_exported_local_rank_is_a_sign():
    assert "--see by-rank" in notes("python3", env={"LOCAL_RANK": 0}) and notes("python3") == ""
    assert notes("python3", env={"LOCAL_RANK": 0}, options=["--see", "own"]) == ""


def test_the_programs_file_is_no_sign(tmp_path):
    (tmp_path / "train.py").write_text("import lightning as L\n")
    assert notes("python3", tmp_path / "train.py") == ""


def test_arguments_that_a_typed_option_defeats_are_named():
    assert "LAMMPS asks for 4 GPUs with `g 4`" in notes("lmp", "-k", "on", "g", 4, options=["--gpus-per-rank", 1])


def test_local_memory_can_be_preferred():
    share = plan("polaris", "-n", 4, "--mem", "prefer-local")[1]
    assert (share["memory"], share["memory_policy"]) == ("1", "prefer-local")
    report = tilebind("run", "--mem", "prefer-local", "--", "numactl", "--show")
    assert "policy: preferred" in report.stdout
