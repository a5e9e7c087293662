"""Thread counts inside a cgroup's CPU quota."""

import pytest
from cgroups import inside
from launches import LAUNCHERS, MANY_CPUS, by_local_rank, run, unsanitized
from support import SHOW_RANK, execute

pytestmark = unsanitized
REAL_QUOTA = {"MANY_CPUS_QUOTA": 1}
WHOLE_NODES_COUNT = REAL_QUOTA | {"OMP_NUM_THREADS": 224}


def launch(ranks, *options):
    return [MANY_CPUS, 224, *LAUNCHERS["mpich"], "-n", ranks, *run("dgx-h100", *options), *SHOW_RANK]


def counts(result):
    return [int(rank["OMP_NUM_THREADS"]) for rank in by_local_rank(result.stdout)]


@pytest.mark.parametrize("cgroup", ["cpu"], indirect=True)
def test_a_real_quota_of_an_ancestor(cgroup):
    (cgroup / "cpu.cfs_period_us").write_text("50000")
    (cgroup / "cpu.cfs_quota_us").write_text("825000")
    child = cgroup / "child"
    child.mkdir()
    try:
        unasked = execute(*launch(8), env=REAL_QUOTA, **inside(child))
        assert "OMP_NUM_THREADS" not in unasked.stdout and unasked.stderr.count("--num-threads share") == 1
        assert counts(execute(*launch(8), env=WHOLE_NODES_COUNT, **inside(child))) == [2] * 8
        assert counts(execute(*launch(24), env=WHOLE_NODES_COUNT, **inside(child))) == [1] * 24
        assert counts(execute(*launch(2, "--num-threads", "share"), env=REAL_QUOTA, **inside(child))) == [8] * 2
        refused = execute(*launch(8, "--num-threads", 4), env=REAL_QUOTA, status=125, **inside(child))
        assert "quota of 16 CPUs; use --num-threads 2" in refused.stderr and refused.stdout == ""
    finally:
        child.rmdir()


@pytest.mark.parametrize(("limit", "each"), [("1600000 100000", 2), ("max 100000", 14), ("50000 100000", 1)])
def test_version_2_as_a_container_mounts_it(limit, each, tmp_path):
    (tmp_path / "cpu.max").write_text(limit + "\n")
    mounted = ["unshare", "-rm", "sh", "-c", f'mount --bind {tmp_path} /sys/fs/cgroup && exec "$@"', "sh"]
    assert counts(execute(*mounted, *launch(8), env=WHOLE_NODES_COUNT)) == [each] * 8
