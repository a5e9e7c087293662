"""What `audit` does not understand is unknown and named, and costs only the part of the verdict that needs it."""

import pytest
from support import execute
from verdicts import judged, kinds, places

JOB = "#SBATCH -N1 -n4 -c8 --gpus-per-node=4\n"
FAULTY = "srun --gpu-bind=map_gpu:0,1,2,3 ./app"


@pytest.mark.parametrize(
    "lines",
    [
        "set -o allexport; N=3; bash -c 'srun -n $N ./app'",
        "set -eu -a; for N in 3; do :; done; set +o allexport; M=2; bash -c 'srun -n ${M:-$N} ./app'",
        "(set -a); N=3; bash -c 'srun -n ${N:-2} ./app'",
        "export N; N=3; bash -c 'srun -n $N ./app'",
        "export N=3; declare +x N; bash -c 'srun -n ${N:-2} ./app'",
        "set -e 3 4; srun -n $1 ./app",
        "for i in 1 2; do for j in 3 4; do N=$((i + j)); break 2; done; N=9; done; srun -n $N ./app",
        "N=1; for i in 1 2; do for j in 3 4; do N=$((N + i)); continue 2; done; N=9; done; srun -n $N ./app",
        "for i in 1 2; do N=$i; break 5; done; srun -n $N ./app",
        "f() { for i in 2 3; do N=$i; return; done; N=9; }; f; srun -n $N ./app",
        "declare -i N=2; N+=1; N=N*2; srun -n $N ./app",
        "f() { local -i N=$1+1; srun -n $N ./app; }; f 2",
        "echo 'N=$1; return; N=9' > env; set 7; . ./env 3; srun -n $N ./app",
        "shopt -s nullglob; srun -n $(seq 5 | head -n 3 | wc -l) ./app",
        "f() { [ $1 = 3 ] && N=$1 || f $(($1 + 1)); }; f 0; srun -n $N ./app",
    ],
)
def test_builtins_and_their_options_are_followed_as_bash_does(lines, tmp_path):
    started = execute("bash", "-c", f'srun() {{ echo srun "$@"; }}; export -f srun\n{lines}', cwd=tmp_path).stdout
    assert [launch["command"] for launch in judged("polaris", lines)["launches"]] == started.splitlines()


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ("N=$(seq 5 | head -n -1 | wc -l)", "$N"),
        ("N=$(echo -E 4 | wc -w)", "$N"),
        ("declare -u N; N=4", "$N"),
        ("N=4; declare -n M=N; M=2", "declare -n"),
        ("N=4; set -k", "set -k"),
        ("N=4; set -o keyword", "set -o keyword"),
        ("N=4; shopt -s nocasematch", "shopt -s nocasematch"),
        ("N=4; for i in 1 2; do break $LEVELS; done", "break $LEVELS"),
        ("N=4; for i in 1; do for j in 1; do [ -f a ] && break 2; done; N=2; done", "$N"),
        ("f() { N=4; for i in 1; do [ -f a ] && return; done; N=2; }; f", "$N"),
    ],
)
def test_what_is_not_followed_is_named(lines, named):
    verdict = judged("polaris", f"{lines}\nsrun -N1 -n $N ./app")
    assert (verdict["findings"], verdict["not_judged"]) == ([], ["the launch in line 2"])
    assert named in verdict["notes"][0]


@pytest.mark.parametrize(
    "lines",
    [
        "for i in $(seq 1000); do A+=(in$i); done",
        'A=(); for i in {1..1000}; do A=("${A[@]}" $i); done',
        "declare -A A; for ((i = 0; i < 1000; i++)); do A[key$i]=$i; done",
        "A=; fetch() { wget x || { A=$((A + 1)); sleep 1; fetch; }; }; fetch",
        "A=($(flux resource info))",
    ],
)
def test_a_value_that_is_too_much_to_follow_is_unknown_and_the_rest_is_judged(lines):
    verdict = judged("polaris", f"{JOB}{lines}\nexport OMP_NUM_THREADS=${{A[0]}}\n{FAULTY} ${{A[@]}}")
    assert (kinds(verdict), verdict["not_judged"]) == ({"far_device"}, ["threads"])


def test_a_launch_that_retries_itself_is_judged_once():
    verdict = judged("polaris", f"{JOB}try() {{ {FAULTY} || try; }}\ntry")
    assert (len(verdict["launches"]), kinds(verdict), verdict["not_judged"]) == (1, {"far_device"}, [])


@pytest.mark.parametrize("counts", ["-N $n -n $((4 * n)) -x", "-N $n -n $n -c $n", ""])
def test_unknown_counts_do_not_refuse_a_script(counts):
    verdict = judged("el-capitan", f"n=($(flux resource info))\nflux run {counts} ./app")
    assert verdict["not_judged"] == ["the launch in line 2"]


WORKERS = "srun -N1 -n1 -c64 --gpus-per-node=8 {} torchrun --nproc_per_node 8 t.py"


@pytest.mark.parametrize("flag", ["--container-writable", "--no-container-mount-home", "--container-env A,B"])
def test_the_flags_of_pyxis_are_known(flag):
    verdict = judged("dgx-h100", WORKERS.format(flag))
    assert (places(verdict), verdict["not_judged"]) == (places(judged("dgx-h100", WORKERS.format(""))), [])


@pytest.mark.parametrize(
    "line", [WORKERS.format("--new"), WORKERS.format("--new value"), "srun -N1 -n8 --new value -c2 ./app"]
)
def test_the_program_is_not_guessed_behind_a_flag_that_is_not_known(line):
    verdict = judged("dgx-h100", line)
    assert (verdict["ranks"], verdict["better"], verdict["not_judged"]) == (0, None, ["the launch in line 1"])
    assert "--new=VALUE" in verdict["notes"][0]


@pytest.mark.parametrize(
    "script",
    [
        JOB + FAULTY.replace("srun", "srun --new=value"),
        JOB + FAULTY.replace("srun", "srun --new 3"),
        JOB + FAULTY.replace("./app", "--new ./app input"),
        f"{JOB}#SBATCH --requeue --new value\n{FAULTY}",
    ],
)
def test_a_flag_that_is_not_known_is_named_and_the_rest_is_judged(script):
    verdict = judged("polaris", script)
    assert (kinds(verdict), verdict["not_judged"], verdict["better"]) == ({"far_device"}, ["what --new does"], None)


@pytest.mark.parametrize(
    ("script", "named", "part"),
    [
        (JOB + FAULTY.replace("srun", "srun --site-affinity=on"), "--site-affinity", "CPUs"),
        (JOB + FAULTY.replace("srun", "srun -m arbitrary"), "arbitrary", "CPUs"),
        (JOB + FAULTY.replace("srun", "srun --hint=new"), "--hint=new", "CPUs"),
        (JOB + "srun --gpus-per-task=1 nsys profile --new value ./pick ./app", "--new", "what nsys --new does"),
        ("flux run -N1 -n4 -g1 -o cpu-affinity=new ./app", "cpu-affinity=new", "CPUs"),
        ("flux run -N1 -n4 -g1 -o cpu-affinity=per-task -o gpu-affinity=new ./app", "gpu-affinity=new", "GPUs"),
        ("flux run -N1 -n4 -g1 -o cpu-affinity=per-task -S gpumode=CPX ./app", "gpumode", "GPUs"),
        ("#flux: -N1 --setattr=gpumode=CPX\nflux run -N1 -n4 -g1 -o cpu-affinity=per-task a", "gpumode", "GPUs"),
        ("#flux: -N1 --new=1\nflux run -N1 -n4 -g1 -o cpu-affinity=per-task ./app", "--new", "what --new does"),
        ("mpirun.openmpi --map-by ppr:1:numa:new ./app", "ppr:1:numa:new", "CPUs"),
        ("date; mpirun.openmpi -np 16 --map-by ppr:1:gpu --bind-to none a", "ppr:1:gpu", "the launch in line 1"),
        ("date; mpirun.openmpi -np 16 --map-by seq --bind-to none a", "seq", "the launch in line 1"),
        ("#PBS -l select=2:ncpus=8+2:ngpus=4\nmpiexec -n 16 ./app", "select=2", "the launch in line 2"),
        ("#!/bin/bash\n#BSUB -nnodes 4\nmpirun.openmpi -np 16 ./app", "#BSUB", "the launch in line 3"),
        ("#$ -l gpu=1\nCUDA_VISIBLE_DEVICES=0 python x.py", "#$", "the launch in line 2"),
    ],
)
def test_a_binding_or_a_job_that_is_not_understood_gets_no_finding(script, named, part):
    verdict = judged("polaris", script)
    assert verdict["findings"] == [] and part in verdict["not_judged"]
    assert any(named in note for note in verdict["notes"])


def test_a_switch_of_a_launcher_of_workers_does_not_swallow_the_next_flag():
    assert judged("polaris", "accelerate launch --new --num_processes 3 --other x.py")["ranks"] == 3


@pytest.mark.parametrize(
    ("lines", "launchers"),
    [
        ("mpirun -npernode 1 ./setup\nmpiexec -np 1 ./app", ["Open MPI 4"] * 2),
        ("mpiexec -np 1 ./app\nmodule load python\nmpirun -npernode 1 ./setup", ["Open MPI 4"] * 2),
        ("mpirun -npernode 1 ./setup\nmpiexec -n 4 --ppn 4 --depth 8 ./app", ["Open MPI 4", "PALS"]),
    ],
)
def test_a_script_has_one_mpiexec_unless_its_flags_rule_that_out(lines, launchers):
    assert [one["launcher"] for one in judged("polaris", f"#PBS -l select=2\n{lines}")["launches"]] == launchers


SOUND = "srun --gpu-bind=map_gpu:3,2,1,0"


@pytest.mark.parametrize(
    "rounds",
    [
        f"for i in $(seq 1500); do {SOUND} ./app $i > out$i; done",
        f"for i in $(seq 300); do export SEED=$i; {SOUND} python x.py --seed $i; done",
        f'for i in $(seq 300); do {SOUND} bash -c "./app $i"; done',
        f"for i in $(seq 600); do SEED=$i {SOUND} ./app; done",
        "".join(f"{SOUND} ./app {number}\n" for number in range(300)),
    ],
    ids=range(5),
)
def test_equal_rounds_do_not_use_up_the_limit_on_launches(rounds):
    verdict = judged("polaris", f"{JOB}{rounds}\n{FAULTY}")
    assert (kinds(verdict), verdict["not_judged"]) == ({"far_device"}, [])


def test_rounds_past_the_limit_are_named_and_the_launches_behind_them_are_judged():
    verdict = judged("polaris", f"{JOB}for i in $(seq 600); do MASTER_PORT=$i {SOUND} ./app; done\n{FAULTY}")
    assert (kinds(verdict), verdict["not_judged"]) == ({"far_device"}, ["the launch in line 2"])


def test_rounds_whose_arguments_choose_the_gpu_are_not_equal():
    launches = judged("polaris", f"{JOB}for g in 4 1; do srun lmp -k on g $g; done")["launches"]
    assert ["shared_device" in kinds(launch) for launch in launches] == [False, True]
