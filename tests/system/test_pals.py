"""A site's installation under the stand-in for PALS. test_portable.py runs the cookbook there from the tarball."""

import shutil

import pytest
from launches import unsanitized
from pals import PALS, as_on_aurora, assert_recipe_holds, aurora_recipes, under_pals
from support import TILEBIND, execute, numbers, plan, tilebind

pytestmark = unsanitized
RUN = ["tilebind", "run"]


@pytest.fixture
def prefix(tmp_path):
    (tmp_path / "site" / "bin").mkdir(parents=True)
    shutil.copy(TILEBIND, tmp_path / "site" / "bin")
    return tmp_path / "site"


def test_the_copy_follows_the_sites_file_on_every_node(prefix):
    got, notes = under_pals("-n", 24, "--ppn", 12, *RUN, "--", env=as_on_aurora(prefix))
    shares = [(share["env"]["TILEBIND_DEVICE"], numbers(share["cpus"])) for share in plan("aurora", "-n", 12)]
    assert [(rank["TILEBIND_DEVICE"], rank["cpus"]) for rank in got] == shares * 2
    assert notes.count("keeps its one thread") == notes.count("\n") == 1


def test_a_recipe_of_the_cookbook(prefix):
    assert len(aurora_recipes()) > 5
    assert_recipe_holds(*aurora_recipes()[1], as_on_aurora(prefix))


def test_a_copy_that_cannot_find_its_original_says_so_and_both_ways_out_work(prefix):
    on_path = as_on_aurora(prefix)
    line = [prefix / "bin/tilebind", "run", "--", "sh", "-c", "echo ${TILEBIND_DEVICE-none}"]
    lost = execute(PALS, "-n", 2, *line)
    assert lost.stdout == "none\n" * 2 and lost.stderr.count("--no-transfer") == 1
    for flags, env in ((["--no-transfer"], {}), ([], on_path)):
        got, notes = under_pals("-n", 12, *flags, *line[:3], env=env)
        assert got[11]["TILEBIND_DEVICE"] == "gpu5.1" and "PALS" not in notes


def test_another_release_on_the_path_is_not_taken_for_the_original(prefix, tmp_path):
    env = as_on_aurora(prefix)
    copy = shutil.copy(TILEBIND, tmp_path)
    assert "aurora" in execute(copy, "explain", env=env).stdout
    shutil.copy("/bin/true", prefix / "bin/tilebind")
    assert "aurora" not in execute(copy, "explain", env=env).stdout


def test_a_folder_that_everyone_can_write_to_is_no_installation(prefix):
    as_on_aurora(prefix)
    assert "aurora" in execute(prefix / "bin/tilebind", "explain").stdout
    prefix.chmod(0o1777)
    assert "aurora" not in execute(prefix / "bin/tilebind", "explain").stdout


@pytest.mark.parametrize(
    ("before", "env", "size"),
    [([], {}, "24"), (["env", "-u", "PALS_APINFO"], {}, None), (["env", "PALS_APINFO=/"], {"WORLD_SIZE": 24}, "24")],
)
def test_pytorch_gets_its_rank_and_the_size_where_that_can_be_known(prefix, before, env, size):
    got, notes = under_pals(
        "-n", 24, "--ppn", 12, *before, *RUN, "--see", "by-rank", "--", env=as_on_aurora(prefix) | env
    )
    assert [(rank["RANK"], rank.get("WORLD_SIZE")) for rank in got] == [(str(rank), size) for rank in range(24)]
    assert notes.count("without WORLD_SIZE") == (size is None)


def test_the_wrapper_script_gives_the_rank_too(tmp_path):
    (tmp_path / "bind.sh").write_text(
        tilebind(*["plan", "--node", "aurora", "-n", "12", "--see", "by-rank", "--for", "shell"]).stdout
    )
    got, _ = under_pals("-n", 12, "sh", tmp_path / "bind.sh", env={})
    assert [rank["RANK"] for rank in got] == list(map(str, range(12)))
