"""A better line is the user's own statement, changed only where it binds, and is offered only where it is safe."""

import pytest
from support import tilebind
from verdicts import judged, kinds

JOB = "#SBATCH -N1 -n4 -c8 --gpus-per-node=4\n"
FAULT, MENDED = "--gpu-bind=map_gpu:0,1,2,3 ", "tilebind run -- "
FAULTY = f"srun {FAULT}./app"


@pytest.mark.parametrize(
    ("around", "statement"),
    [
        ("for i in 1 2; do\n  {}\ndone > results.txt", f"{FAULTY} $i"),
        ("cat list | while read -r x; do {}; done < input | tee all", f'{FAULTY} "$x" < /dev/null'),
        ("{{ date; {}; }} 2>&1 | gzip > log", f"{FAULTY} |& tee one"),
        ("cd run && {} || exit 1 # done", f"! time  cat in|{FAULTY}   2>err  >>out"),
        ("{}\nwait", f"{FAULTY} 'two\nlines'\t\"a  b\" &"),
        ("{}\nline $i\nEND", f"{FAULTY} <<END"),
        ("f() {{\n {}\n}}\nf a > one; eval 'f b'", f'srun -l \\\n    {FAULT}./app \\\n    "$@"'),
        ("{}", f'{FAULTY} | while read line; do\n echo "$line" # it\'s\ndone'),
    ],
)
def test_the_statement_changes_only_where_it_binds(around, statement):
    script = JOB + around.format(statement)
    verdict = judged("polaris", script)
    assert (verdict["replaces"], verdict["better"]) == (statement, statement.replace(FAULT, MENDED))
    assert (
        f"\nbetter: {verdict['better']}\n"
        in tilebind("audit", "--node", "polaris", "--command", script, status=1).stdout
    )


@pytest.mark.parametrize(
    ("lines", "better"),
    [
        (f'F="-l {FAULT}"; CMD="./app -i $IN"\nsrun $F $CMD', f"srun $F --gpu-bind=none {MENDED}$CMD"),
        (f'F="--cpu-bind=cores {FAULT}"\nsrun $F ./app', f"srun {MENDED}./app"),
        (f"export SLURM_CPU_BIND=cores\n{FAULTY}", f"srun --cpu-bind=none {MENDED}./app"),
        (f"srun {FAULT}env A=1 nsys profile ./app", "srun env A=1 tilebind run -- nsys profile ./app"),
        (f"srun {FAULT}apptainer exec my.sif app", f"srun {MENDED}apptainer exec my.sif app"),
        ("srun --gpus-per-task=1 taskset -c 0 ./app", f"srun --gpus-per-task=1 --gpu-bind=none {MENDED}./app"),
    ],
)
def test_variables_and_wrappers_stay_as_they_were_typed(lines, better):
    assert judged("polaris", JOB + lines)["better"] == better


@pytest.mark.parametrize(
    "lines",
    [
        f'CMD="{FAULTY}"\n$CMD',
        f'for i in 1 2; do eval "{FAULTY} $i"; done',
        f"result=$({FAULTY})",
        f"echo '{FAULTY}' > steps; bash steps",
        f'launch() {{ srun {FAULT}"$@"; }}\nlaunch ./app; launch hostname',
        f'launch() {{ srun {FAULT}"$@"; }}\nlaunch ./app; launch $HOME/pick.sh ./app',
        f"{FAULTY} 'zero\u200bwidth'",
        f"{FAULTY} '\x1b[2J'",
    ],
)
def test_a_statement_that_cannot_be_changed_safely_gets_words(lines):
    verdict = judged("polaris", JOB + lines)
    assert [launch["better"] for launch in verdict["launches"] if launch["better"]] == []
    assert verdict["advice"] == "drop --gpu-bind, and put `tilebind run --` before the program"


def test_a_line_must_suit_every_round_of_its_loop():
    script = "#SBATCH -N1 --gpus-per-node=4\nfor n in {}; do srun -n $n -c2 --gpus-per-task=$((4 / n)) ./app; done"
    script = script.replace("srun", "OMP_NUM_THREADS=8 srun")
    assert " -c 32 " in judged("perlmutter", script.format("4"))["better"]
    assert " -c 64 " in judged("perlmutter", script.format("2"))["better"]
    assert [one["better"] for one in judged("perlmutter", script.format("2 4"))["launches"]] == [None, None]


def test_on_perlmutter_the_line_asks_for_the_hardware_threads_of_its_cores():
    wrapper = 'bash -c "export CUDA_VISIBLE_DEVICES=\\$((3-SLURM_LOCALID)); ${EXE} inputs" > output.txt'
    script = f"#SBATCH -N2 --ntasks-per-node=4 --gpus-per-node=4 -c16\nEXE=./warpx\nsrun --cpu-bind=cores {wrapper}"
    assert judged("perlmutter", script)["better"] == f"srun --cpu-bind=cores -c 32 {wrapper}"


@pytest.mark.parametrize("directives", ["", "--exclusive --mem-per-cpu=4G"])
def test_a_step_gets_no_more_cpus_than_its_job_has(directives):
    verdict = judged("dgx-h100", f"#SBATCH -N1 -n1 -c4 --gpus-per-node=8 {directives}\nsrun torchrun --nproc 8 x.py")
    assert verdict["better"] is None and verdict["advice"].startswith("have the job ask for `--cpus-per-task=112`")


@pytest.mark.parametrize("wrapper", ["$HOME/bin/pick.sh", "./select_gpu", "$HOME/bin/pick", "bash run.sh"])
def test_tilebind_does_not_go_before_a_wrapper_that_is_not_read(wrapper):
    verdict = judged("polaris", f"{JOB}OMP_NUM_THREADS=16 srun {wrapper} ./app")
    assert (kinds(verdict), verdict["better"]) == ({"too_many_threads"}, None)
    assert wrapper.endswith("pick") or "belongs behind it" in verdict["advice"]


def test_a_rank_whose_gpu_is_not_known_is_not_moved_away():
    assert judged("polaris", f"{JOB}OMP_NUM_THREADS=16 srun ./app")["better"] is None
    assert judged("polaris", f"{JOB}OMP_NUM_THREADS=16 srun ./app", "--gpu-choice", "reversed")["better"]


def test_no_line_keeps_a_wrappers_fault():
    wrapper = 'export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID ROCR_VISIBLE_DEVICES=$SLURM_LOCALID\nexec "$@"'
    verdict = judged("lumi", f"#SBATCH -N1 -n8 -c7 --gpus-per-node=8\ncat > w <<'E'\n{wrapper}\nE\nsrun ./w ./app")
    assert [one["ranks"] for one in verdict["findings"] if one["kind"] == "no_device"] == [list(range(1, 8))]
    assert (verdict["better"], verdict["advice"]) == (None, None) and "CUDA_VISIBLE_DEVICES" in verdict["notes"][0]


def test_a_wrapper_that_looks_at_its_arguments_gets_no_new_ones():
    wrapper = 'CUDA_VISIBLE_DEVICES=$SLURM_LOCALID "$@" > $(basename $1).log'
    verdict = judged("polaris", f"{JOB}cat > w <<'E'\n{wrapper}\nE\nsrun ./w ./app")
    assert (kinds(verdict), verdict["better"]) == ({"far_device"}, None)


@pytest.mark.parametrize(
    ("line", "first"),
    [
        (FAULTY.replace("srun", "srun --container-image=a.sqsh"), "install tilebind in the container"),
        (f"#SBATCH --environment=pytorch\n{FAULTY}", "install tilebind in the container"),
        ("srun shifter bash -c 'CUDA_VISIBLE_DEVICES=$SLURM_LOCALID ./app'", "install tilebind in the container"),
        (FAULTY.replace("srun", "srun --export=NONE"), "give srun `--export=ALL`"),
        (FAULTY.replace("srun", "srun --bcast"), "copy the program"),
    ],
)
def test_no_line_puts_tilebind_where_it_may_not_be_found(line, first):
    verdict = judged("polaris", JOB + line)
    assert verdict["better"] is None and verdict["advice"].startswith(first)


@pytest.mark.parametrize(
    ("flags", "better"),
    [
        ("-H a,b --map-by node --bind-to core", "-H a,b --map-by node --bind-to none"),
        ("--map-by ppr:1:numa:PE=2", "--map-by ppr:4:node --bind-to none"),
        ("--map-by node:PE=2", None),
    ],
)
def test_open_mpis_ranks_stay_on_their_nodes(flags, better):
    verdict = judged("polaris", f"mpirun.openmpi -np 8 {flags} -x CUDA_VISIBLE_DEVICES=0 ./app")
    assert verdict["better"] == (better and f"mpirun.openmpi -np 8 {better} tilebind run -- ./app")


def test_a_launch_in_the_background_keeps_to_its_own_gpus():
    launch = "mpiexec -n 2 --cpu-bind list:{} --gpu-bind list:{} ./app &\n"
    script = "#PBS -l select=1\n" + launch.format("1:2", "5.1") + launch.format("3:4", "{}")
    assert "--gpu-bind list:5.1" in judged("aurora", script.format("5.0"))["better"]
    assert judged("aurora", script.format("5.1"))["better"] is None


def test_no_line_shows_a_program_more_gpus_than_it_may_cope_with():
    assert judged("dgx-h100", "#SBATCH --gres=gpu:4 -c 8\nCUDA_VISIBLE_DEVICES=0 python train.py")["better"] is None
    cpus = "list:1:2:3:4:5:6:53:54:55:56:57:58"
    verdict = judged("aurora", f"CCL_PROCESS_LAUNCHER=pmix mpiexec --ppn 12 --cpu-bind {cpus} gpu_tile_compact.sh a")
    assert (kinds(verdict), verdict["better"]) == ({"hidden_peers"}, None)
