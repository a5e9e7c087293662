"""`audit --command`, and launchers' flags typed as options."""

import pytest
from support import ask, refusal, tilebind
from verdicts import judged, kinds, places

CPUS = "list:1-8:9-16:17-24:25-32:33-40:41-48:53-60:61-68:69-76:77-84:85-92:93-100"
CARDS = "list:1-16:17-32:33-48:53-68:69-84:85-100"
TORCH = "list:4-7:8-11:12-15:16-19:20-23:24-27:56-59:60-63:64-67:68-71:72-75:76-79"
SLICES = "list:" + ":".join(map(str, [1, *range(2, 47, 2), 53, *range(54, 99, 2)]))
FOURS = ",".join(f"{tile}:4" for tile in range(12))
GOOD = f"mpiexec -n 24 -ppn 12 --cpu-bind={CPUS} gpu_tile_compact.sh ./app"
FRONTIER = "srun -N1 -n8 -c7 --gpus-per-task=1"


@pytest.mark.parametrize(
    ("node", "line", "choice"),
    [
        ("aurora", GOOD, None),
        ("aurora", f"mpiexec -n 12 --ppn 6 --cpu-bind {CARDS} /soft/gpu_dev_compact.sh ./app", None),
        (
            "aurora",
            f"ZE_FLAT_DEVICE_HIERARCHY=FLAT mpiexec -n 12 -ppn 12 --cpu-bind {TORCH} python train.py",
            "by-rank",
        ),
        ("aurora", f"ZEX_NUMBER_OF_CCS={FOURS} mpiexec -n 48 -ppn 48 --cpu-bind {SLICES} python train.py", "blocks"),
        ("aurora", "ZE_AFFINITY_MASK=1 mpiexec -n 4 --cpu-bind list:5:6:7:8 ./app &", None),
        ("frontier", f"{FRONTIER} --gpu-bind=closest ./app", None),
        ("frontier", f"{FRONTIER} --gpu-bind=closest tilebind run ./app", None),
        ("frontier", f"{FRONTIER} tilebind run -- ./app", None),
        ("frontier", "srun -N2 --ntasks-per-node=8 --cpu-bind=map_cpu:49,57,17,25,1,9,33,41 ./app", "by-rank"),
        ("polaris", "mpiexec -n 8 --ppn 4 --depth=8 --cpu-bind depth ./set_affinity_gpu_polaris.sh ./app", None),
        ("polaris", "srun -n4 -c32 --ntasks-per-node 2 --cpu-bind=cores --gpus-per-task 2 --gpu-bind=closest a", None),
        ("polaris", "srun -N1 -n4 -c16 --cpu-bind=cores --gpus-per-node=4 --gpu-bind=none ./app", "reversed"),
        ("stampede3", "I_MPI_OFFLOAD=1 ONEAPI_DEVICE_SELECTOR='level_zero:gpu' mpiexec -n 8 ./app", None),
        ("aurora", "mpiexec -n 24 --ppn 12 tilebind run -q --mem=hbm --cores-per-rank 4 -- ./app", None),
    ],
)
def test_the_sites_recipes_are_sound(node, line, choice):
    verdict = judged(node, line, *(["--gpu-choice", choice] if choice else []))
    assert (verdict["findings"], verdict["not_judged"]) == ([], [])


@pytest.mark.parametrize(
    ("node", "line", "expected"),
    [
        ("aurora", "mpiexec -n 12 --ppn 12 --depth=8 --cpu-bind depth gpu_tile_compact.sh ./app", {"split_rank"}),
        ("aurora", "mpiexec -n 12 --ppn 12 -d 4 gpu_tile_compact.sh ./app", {"far_device"}),
        ("aurora", f"ZE_FLAT_DEVICE_HIERARCHY=FLAT {GOOD}", {"no_device", "idle_device"}),
        ("aurora", f"OMP_NUM_THREADS=208 {GOOD}", {"too_many_threads"}),
        ("aurora", f"export FI_CXI_DEVICE_NAME=cxi0\n{GOOD}", {"far_nic"}),
        ("aurora", "mpiexec -n 4 --cpu-bind list:40:41:42:43 --gpu-bind list:5.1 ./app &", {"far_device"}),
        ("aurora", "ZE_AFFINITY_MASK=5.1 mpiexec -n 4 --cpu-bind list:40:41:42:43 ./app &", {"far_device"}),
        ("aurora", GOOD.replace("./app", "numactl --preferred 2 ./app"), {"far_memory"}),
        ("aurora", GOOD.replace("-n 24", "-n 24 --mem-bind=list:3:2"), {"far_memory"}),
        ("frontier", f"{FRONTIER} --gpu-bind=map_gpu:0,1,2,3,4,5,6,7 ./app", {"far_device"}),
        (
            "polaris",
            "mpirun -np 4 --map-by ppr:4:node:PE=8 -x CUDA_VISIBLE_DEVICES=0 a",
            {"far_device", "idle_device", "shared_device"},
        ),
        ("polaris", "flux run -N1 -n4 -c8 -g1 -o gpu-affinity=per-task -o cpu-affinity=per-task ./app", {"far_device"}),
    ],
)
def test_traps_are_found_and_the_better_line_has_none(node, line, expected):
    verdict = judged(node, line)
    assert kinds(verdict) == expected
    assert "tilebind run" in verdict["better"] and judged(node, verdict["better"])["findings"] == []


def test_frontiers_line_gives_its_guides_table():
    gpus = [4, 5, 2, 3, 6, 7, 0, 1]
    verdict = judged("frontier", f"{FRONTIER} --gpu-bind=closest ./app")
    assert places(verdict) == [(f"{8 * rank + 1}-{8 * rank + 7}", f"gpu{gpu}") for rank, gpu in enumerate(gpus)]
    assert verdict["notes"] == []
    [note] = judged("frontier", f"MPICH_GPU_SUPPORT_ENABLED=1 {FRONTIER} --gpu-bind=closest ./app")["notes"]
    assert "transfers between GPUs" in note


def test_the_better_line_keeps_all_that_does_not_bind():
    line = "A='x y' mpiexec -n $N --ppn 6 -l --cpu-bind list:1:2:3:4:5:6 --env B=\"$B\" "
    line += "gpu_dev_compact.sh ./app -n 3 'a b'"
    better = "A='x y' mpiexec -n $N --ppn 6 -l --env B=\"$B\" --cpu-bind none "
    better += "tilebind run --per card -- ./app -n 3 'a b'"
    assert judged("aurora", line)["better"] == better


@pytest.mark.parametrize(
    "script",
    [
        GOOD.replace(" -", " \\\n    -"),
        "\ufeff" + GOOD.replace(" -", " \\ \r\n\t-") + "\r\n",
        GOOD.replace(" -", " \\   -").replace("-n ", "-n\u00a0"),
        f"$ time /opt/pals/bin/{GOOD} -n 5 --depth 1 > out.$PBS_JOBID 2>&1 | tee log # it's good",
        f"#!/bin/bash\n#PBS -l select=2\ncd $PBS_O_WORKDIR && echo mpiexec starts\nenv X=$(date +%s) {GOOD}; wait",
        GOOD.replace("-n 24", "-n $(( NODES * 12 )) --hostfile $PBS_NODEFILE --no-vni --new-flag 3").replace(
            "./app", "${EXE}"
        ),
        GOOD.replace(CPUS, f'"verbose,{CPUS}"'),
    ],
)
def test_lines_as_people_paste_them(script):
    expected = places(judged("aurora", GOOD))
    assert places(judged("aurora", script)) == expected
    assert places(ask("audit", "--node", "aurora", "--command", "-", input=script)) == expected


@pytest.mark.parametrize(
    ("line", "ranks"),
    [
        ("srun -N 2 -n 16 ./app", 8),
        ("srun -N2 ./app", 1),
        ("srun --cpu-bind=map_cpu:49,57,17 ./app", 3),
        ("mpiexec --env A 1 --ppn 5 --cpu-bind none ./app", 5),
        ("srun -n 64 -c7 --gpus-per-task=1 ./app", 8),
        ("srun --nodes=3 --ntasks-per-no 4 -luK1 ./app", 4),
        ("#SBATCH -N 4\n#SBATCH --ntasks-per-node=2 # two\nsrun ./app", 2),
        ("mpiexec -n 6 --ppn 12 ./app", 6),
        ("mpiexec -hosts a,b -n 8 ./app", 4),
        ("mpirun --host a:3,b:3 -np 6 ./app", 3),
        ("mpirun --map-by ppr:2:numa ./app", 8),
        ("mpiexec.mpich -n 1 ./io : -n 4 ./app", 5),
        ("flux run -N2 --tasks-per-node=4 ./app", 4),
    ],
)
def test_counts_are_those_of_one_node(line, ranks):
    assert judged("frontier", line)["ranks"] == ranks


def test_each_program_of_a_line_has_its_own_variables():
    line = "mpiexec -genv CUDA_DEVICE_ORDER PCI_BUS_ID -n 1 -env CUDA_VISIBLE_DEVICES 3 a : "
    line += "-n 2 -env CUDA_VISIBLE_DEVICES=1 b"
    assert [gpus for _, gpus in places(judged("polaris", line))] == ["gpu3", "gpu1", "gpu1"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("mpiexec -n 12 --cpu-bind=$CPU_BIND ./app", "$CPU_BIND"),
        ("mpiexec -n $N --ppn $P -d $D ./app", "of $P (in --ppn), $D (in -d)"),
        ("mpiexec -n 12 $FLAGS ./app", "$FLAGS"),
        ("mpiexec $FLAGS --ppn 12 app", "$FLAGS"),
        ("ZE_AFFINITY_MASK=$MASK mpiexec -n 2 ./app", "$MASK"),
        ("$LAUNCH -n 2 ./app", "$LAUNCH"),
        ("srun -n $(touch ran) ./app", "$(touch ran)"),
        ("srun -n `touch ran` ./app", "`touch ran`"),
        ("srun \u2013n 2 ./app", "typographic"),
        ("srun -n 2 './app", "never closed"),
        ("srun -n", "lacks its value"),
        ("srun -n 0 ./app", "'0'"),
        ("srun -N1 -n2 --gpus-per-task=99 ./app", "198 GPUs"),
        ("aprun -n 2 ./app", "tilebind report"),
        ("", "starts no"),
        ("srunn -n 2 ./app", "starts no"),
    ],
)
def test_what_cannot_be_judged_is_named_and_nothing_runs(line, named, tmp_path):
    assert named in refusal("audit", "--node", "aurora", "--command", line, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "unknown", "named"),
    [
        (f"OMP_NUM_THREADS=$T {GOOD}", "threads", "$T"),
        (GOOD.replace("./app", "./wrap.sh ./app"), "what wrap.sh does", "wrap.sh"),
        ("mpiexec -n 12 ./app", "CPUs", "--launcher"),
        ("mpirun -n 2 --rankfile ranks --report-bindings ./app", "CPUs", "--rankfile"),
        (f"mpiexec --ppn 12 --cpu-bind {CPUS} ./app", "GPUs", "--gpu-choice"),
    ],
)
def test_a_partial_verdict_says_so(line, unknown, named):
    assert unknown in judged("aurora", line)["not_judged"]
    result = tilebind("audit", "--node", "aurora", "--command", line)
    assert "no findings" not in result.stdout and named in result.stderr


@pytest.mark.parametrize(
    ("flags", "ranks", "first"),
    [
        ("-ppn 4 -d 8", 4, ("0-7", "")),
        ("-n 8 --ppn 4 --depth 8", 4, ("0-7", "")),
        ("-n 8 -N 2 -c 8", 4, ("0-7", "")),
        ("--np 4 --cpu_bind list:0:8", 4, ("0", "")),
        ("-n4 -c8 --gpus-per-task=1", 4, ("0-7", "gpu3")),
        ("-n4 -c8 --gpus-per-task=1 --slurm 22.05", 4, ("0-7", "gpu0")),
        ("-n 4 -c 16 --cpu-bind=cores --gpu-bind=closest", 4, ("0-7,32-39", "gpu3")),
        ("-n 4 -c 8 --gpu-bind=none", 4, ("0-7", "gpu0,gpu1,gpu2,gpu3")),
        ("--map-by ppr:1:numa:PE=2", 4, ("0-1,32-33", "")),
        ("-n 2 -bind-to core:2", 2, ("0-1,32-33", "")),
        ("-N 2 --cpu-bind map_cpu:24,16,8 --gpu-bind mask_gpu:10,0x1", 3, ("24", "gpu1,gpu3")),
        ("--ranks 4 --depth 8 --gpu-choice reversed", 4, ("0-7", "gpu3")),
    ],
)
def test_typed_flags_mean_what_they_do_to_their_launcher(flags, ranks, first):
    verdict = ask("audit", "--node", "polaris", *flags.split(), status=None, env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert (verdict["ranks"], places(verdict)[0]) == (ranks, first)
    assert ("mask_gpu:10" in flags) == any("whatever its manual says" in note for note in verdict["notes"])


def test_naming_the_launcher_settles_its_defaults():
    for launcher, cpus in (("mpich", "0-63"), ("openmpi", "8-15,40-47"), ("openmpi5", "1,33")):
        assert places(judged("polaris", "mpiexec -n 4 ./app", "--launcher", launcher))[1][0] == cpus


def test_saying_which_gpu_a_rank_takes_shows_a_crowded_socket():
    verdict = ask("audit", "--node", "aurora", "--ppn", 12, "--depth", 4, "--gpu-choice", "by-rank", status=1)
    assert [(one["kind"], one["ranks"]) for one in verdict["findings"]] == [("far_device", list(range(6, 12)))]


def with_run(options, launcher="mpiexec.mpich -n 4"):
    return ["audit", "--node", "polaris", "--command", f"{launcher} tilebind run {options} -- ./app"]


@pytest.mark.parametrize(
    ("options", "said"), [("--smtt", "--smtt"), ("--ranks 2", "local rank 2"), ("--cpus $LIST", "$LIST")]
)
def test_a_line_that_run_refuses_is_refused(options, said):
    assert said in refusal(*with_run(options))


def test_a_line_is_judged_by_what_run_really_does():
    assert "shared_cores" in tilebind(*with_run("--grant rank"), status=1).stdout
    assert "first part" in tilebind(*with_run("--part any", "mpiexec.mpich -n 1")).stderr


@pytest.mark.parametrize(
    ("job", "step", "is_named"),
    [
        ("-c1", "-n8 -c7", True),
        ("-c7", "-n8 -c7", False),
        ("-c1", "-n1 -c7", False),
        ("-c1 --exclusive", "-n8 -c7", False),
    ],
)
def test_a_step_that_asks_for_more_cpus_than_its_job_is_named(job, step, is_named):
    script = f"#!/bin/bash\n#SBATCH -N1 -n8 --gpus-per-node=8 {job}\nsrun {step} tilebind run -- ./app"
    said = tilebind("audit", "--node", "lumi", "--command", script, status=None).stderr
    assert ("more CPUs than its job holds" in said) == is_named
