"""`audit` on whole job scripts: directives, variables, several launches, and text as people paste it."""

import re

import pytest
from support import ask, refusal, tilebind
from verdicts import gpus, judged, kinds, places

LINE = "srun -N2 --ntasks-per-node=4 -c16 --gpus-per-node=4 --gpu-bind=closest ./app"
DIRECTIVES = "#!/bin/bash\n#SBATCH -N 2\n#SBATCH --ntasks-per-node=4 -c16\n#SBATCH --gpus-per-node=4\n"
STEP = "srun --gpu-bind=closest ./app"
CPUS = "list:1-8:9-16:17-24:25-32:33-40:41-48:53-60:61-68:69-76:77-84:85-92:93-100"


def commands(script, node="polaris", **more):
    return [launch["command"] for launch in judged(node, script, **more)["launches"]]


@pytest.mark.parametrize(
    "script",
    [
        DIRECTIVES + STEP,
        DIRECTIVES + 'BIND=closest; COMMAND="./app -i in"\nsrun -n $SLURM_NTASKS --gpu-bind="$BIND" ${COMMAND}',
        DIRECTIVES + 'N=$((SLURM_NNODES * SLURM_GPUS_PER_NODE))\nA=(-n $N --gpu-bind closest)\nsrun "${A[@]}" ./app',
        DIRECTIVES + 'launch() { srun --gpu-bind=${BIND:-closest} "$@"; }\ncd $SCRATCH && launch ./app || exit 1',
        DIRECTIVES + 'CMD="srun --gpu-bind=closest ./app $(date)"\necho $CMD\neval "$CMD"',
        DIRECTIVES + f'if [ "$SLURM_NNODES" -gt 1 ]; then {STEP}; else ./app; fi',
        DIRECTIVES + f'[ -f in ] || {{ echo "no input"; exit 1; }}\npython prepare.py\nsrun -N2 -n2 hostname\n{STEP}',
        DIRECTIVES.replace("#SBATCH --nt", "#SBATCH -C gpu&hbm80g --nt") + STEP,
        DIRECTIVES + "#SBATCH -A <proj> --array=1-3 -W # it's mine\n##SBATCH -c 1\n# SBATCH -c 1\n" + STEP,
        DIRECTIVES + "module load cuda\n#SBATCH -c 1\n" + STEP,
        DIRECTIVES + "cat > notes <<EOF\nit's srun -n 99 \"here\nEOF\ncd <your folder>\n" + STEP,
        DIRECTIVES + STEP.replace("srun", "srun --gpu-bind=$EARLIER") + " <input file> > out",
        f"sbatch <<'EOF'\n{DIRECTIVES}{STEP}\nEOF",
        f"cat > job.sh <<EOF\n{DIRECTIVES}{STEP}\nEOF\nsbatch job.sh",
        f"salloc -N2 --ntasks-per-node=4 -c16 --gpus-per-node=4 {STEP}",
        f"[me@login ~]$ {LINE}",
        f"(env) me@login:~/run> {LINE.replace(' -c', ' ' + chr(92) + chr(10) + '> -c')}",
        LINE.replace(" -c", " \u200b-c"),
        f"```bash\n{DIRECTIVES}{STEP}\n```".replace("\n", "\r\n"),
        "".join("    " + line for line in (DIRECTIVES + STEP).splitlines(keepends=True)),
    ],
)
def test_each_way_to_write_a_job_gives_the_verdict_of_its_line(script):
    verdict = judged("polaris", script)
    assert (len(verdict["launches"]), verdict["findings"], verdict["not_judged"]) == (1, [], [])
    assert places(verdict) == places(judged("polaris", LINE))


def test_a_file_is_told_from_report_lines(tmp_path):
    (tmp_path / "job").write_text(DIRECTIVES + "echo starting\nsrun --gpus-per-task=1 --gpu-bind=map_gpu:0,1,2,3 a")
    result = tilebind("audit", "--node", "polaris", "job", cwd=tmp_path, status=1)
    assert result.stdout.startswith("line 6: read as a line of Slurm\nfar_device")
    assert "one at a time" in refusal("audit", "job", "job", cwd=tmp_path)
    (tmp_path / "log").write_text("+ srun ./app\n" + tilebind("report", "--node", "pvc:1x1").stdout)
    assert "launches" not in ask("audit", "log", cwd=tmp_path, status=None)


def test_a_late_directive_is_named():
    assert "line 6: #SBATCH stands behind" in judged("polaris", f"{DIRECTIVES}date\n#SBATCH -c1\n{STEP}")["notes"][0]


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("#PBS -l select=4\nPPN=4; NODES=`wc -l < $PBS_NODEFILE`\nmpiexec -n $((NODES*PPN)) a", "mpiexec -n 16 a"),
        ("#PBS -l select=3:mpiprocs=2\nmpiexec -n $(cat $PBS_NODEFILE | sort -u | wc -l) a", "mpiexec -n 3 a"),
        ("#PBS -l walltime=1:00,nodes=3:ppn=2\nmpiexec -n $(wc -l <$PBS_NODEFILE) a", "mpiexec -n 6 a"),
        ("#flux: -N 2\nN=$(flux resource list -s up -no {nnodes})\nflux run -N$N -n8 a", "flux run -N2 -n8 a"),
        ("#SBATCH -N3\nH=($(scontrol show hostnames $SLURM_NODELIST))\nsrun -n ${#H[@]} a", "srun -n 3 a"),
        ("#SBATCH --gres=gpu:2\nmpiexec -n $(nvidia-smi -L | wc -l) a", "mpiexec -n 2 a"),
        ('if [ -z "$N" ]; then N=2; fi\nmpiexec -n $N a', "mpiexec -n 2 a"),
        ('if [ "${PROFILE:-0}" = 1 ]; then P="nsys profile"; fi\nmpiexec -n 2 $P a', "mpiexec -n 2 a"),
        ("mpiexec -n $FROM_MY_SHELL a", "mpiexec -n 3 a"),
    ],
)
def test_counts_come_from_the_job(script, command):
    assert commands(script, env={"FROM_MY_SHELL": 3}) == [command]


def test_under_pbs_on_slingshot_mpiexec_is_pals():
    verdict = judged("aurora", "#PBS -l select=4\nmpiexec -np 48 -ppn 12 gpu_tile_compact.sh ./app")
    assert (verdict["launcher"], verdict["not_judged"]) == ("PALS", [])
    assert [(one["kind"], one["ranks"]) for one in verdict["findings"]] == [("far_device", list(range(6, 12)))]
    by_numa = judged("polaris", "mpiexec -n 4 --ppn 4 --cpu-bind numa ./app")
    assert [cpus for cpus, _ in places(by_numa)] == ["0-7,32-39", "8-15,40-47", "16-23,48-55", "24-31,56-63"]


def test_a_module_shows_whose_mpirun_it_is():
    for module, launcher in (("OpenMPI/4.1.5", "Open MPI 4"), ("openmpi/5.0.3", "Open MPI 5"), ("impi", "Intel MPI")):
        assert judged("dgx-h100", f"module load gcc {module}\nmpirun -np 8 ./app")["launcher"] == launcher


def test_each_launch_gets_its_verdict():
    script = f"{DIRECTIVES}{STEP}\nfor i in 1 2 3; do\nsrun --gpu-bind=map_gpu:0,1,2,3 ./app $i\ndone\n"
    script += "srun -n $1 -N $2 $3 ./a"
    verdict = judged("polaris", script)
    assert [(one["line"], kinds(one)) for one in verdict["launches"]] == [(5, set()), (7, {"far_device"}), (9, set())]
    assert [one["launch"] for one in verdict["findings"]] == [1] and verdict["not_judged"] == ["the launch in line 9"]


def test_the_rounds_of_a_loop_are_judged_one_by_one():
    loop = "for g in {0..3}; do CUDA_VISIBLE_DEVICES=$g taskset -c $((8*g))-$((8*g+7)) ./app; done"
    launches = judged("polaris", f"export CUDA_DEVICE_ORDER=PCI_BUS_ID\n{loop}")["launches"]
    assert [(gpus(one), kinds(one)) for one in launches] == [([f"gpu{g}"], {"far_device"}) for g in range(4)]


@pytest.mark.parametrize("start", ["python train.py", "srun python train.py", "mpirun.mpich ./app"])
def test_a_job_is_not_blamed_for_the_rest_of_the_node(start):
    verdict = judged("dgx-h100", f"#SBATCH --gres=gpu:1 -c 8\nsource env/bin/activate\nnvidia-smi\n{start} > log")
    assert (verdict["findings"], verdict["not_judged"], gpus(verdict)) == ([], [], ["gpu0"])


def test_ranks_may_share_the_one_gpu_that_they_asked_for():
    verdict = judged("dgx-h100", "srun -N1 -n4 --gres=gpu:1 ./app")
    assert (verdict["findings"], gpus(verdict)) == ([], ["gpu0"] * 4)


def test_a_gpu_that_the_job_holds_can_be_idle():
    verdict = judged("dgx-h100", "#SBATCH --gres=gpu:4 -c 8\nCUDA_VISIBLE_DEVICES=0 python train.py")
    assert [one["message"] for one in verdict["findings"]] == ["no rank uses gpu1, gpu2, gpu3"]
    assert "idle_device" not in kinds(judged("dgx-h100", "CUDA_VISIBLE_DEVICES=0 python train.py"))


@pytest.mark.parametrize(
    ("lines", "unknown", "named"),
    [
        ("srun --cpu-bind=$(./masks.py) --gpu-bind=map_gpu:3,2,1,0 ./app", ["CPUs"], "$(./masks.py)"),
        ("srun --gpu-bind=$HOW ./app", ["GPUs"], "$HOW"),
        (f"if [ -f big ]; then T=16; else T=8; fi\nOMP_NUM_THREADS=$T {STEP}", ["threads"], "$T"),
        (f"T=1; while read l; do T=$((T+1)); done <f\nOMP_NUM_THREADS=$T {STEP}", ["threads"], "$T"),
        (f"f() {{ T=1; [ -f a ] && return; T=2; }}; f\nOMP_NUM_THREADS=$T {STEP}", ["threads"], "$T"),
        (f'F=("$DIR"/*.in)\nOMP_NUM_THREADS=${{#F[@]}} {STEP}', ["threads"], "${#F[@]}"),
        (STEP.replace("./app", "./wrap.sh ./app"), ["what wrap.sh does"], "wrap.sh"),
        (f"{STEP}\n$LAUNCH ./other", ["the launch in line 6"], "$LAUNCH"),
        ("jsrun -n 4 ./app", ["the launch in line 5"], "jsrun"),
    ],
)
def test_what_the_text_does_not_tell_leaves_only_its_part_open(lines, unknown, named):
    verdict = judged("polaris", DIRECTIVES + lines)
    assert (verdict["findings"], verdict["not_judged"]) == ([], unknown)
    assert any(named in note for note in verdict["notes"])


def test_a_script_without_directives_is_a_script_too():
    assert "what $EXE does" in judged("polaris", "EXE=$1\n" + LINE.replace("./app", "$EXE"))["not_judged"]


def test_both_ways_of_an_unknown_condition_are_judged():
    assert commands("if [ -f a ]; then srun -n1 a; else srun -n2 b; fi") == ["srun -n1 a", "srun -n2 b"]


def test_a_variable_may_grow_on_every_line():
    script = "A=\n" + 'export A="$A --option"\n' * 3000 + "srun -n $((${#A} / 9000)) a"
    assert commands(script) == ["srun -n 3 a"]


def test_nothing_is_run_or_written(tmp_path):
    judged("polaris", f"touch a; echo x >b; cat >c <<E\n$(touch d)\nE\neval 'touch e'; . ./c\n{LINE}", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("date\necho 'it\nsrun a", "line 2: the quote"),
        ("date\n\nsrun (a)", "line 3: a shell would not expect"),
        ("date\nsrun -n 0 a", "line 2: -n"),
        ("date\n\x00\x01", "line 2 holds the byte 0"),
        ("date\n" + "( " * 999, "line 2: blocks nest"),
        ("f='eval $f'; eval $f", "line 1: commands nest"),
        ("f() { g; g; g; g; g; g; }; g() { printf %s {1..4000}{1..1}; }\nwhile :; do f; done", "expands to more"),
        ("module load cuda\nls", "no launcher and no program"),
    ],
)
def test_a_bad_script_gets_a_message_that_names_the_line(script, said):
    assert said in refusal("audit", "--node", "polaris", "--command", "-", input=script)


@pytest.mark.parametrize(
    "bomb",
    [
        "A=xx; for i in {1..99}; do A=$A$A; done",
        "A=" + "{a,b}" * 99,
        "echo " + "{a,b}" * 99 + " {1..999999999}",
        "A=B; B=A; echo $((A)) $((" + "(" * 9999 + "1" + ")" * 9999 + ")) $((2**99999999999/0))",
        "while :; do :; done",
    ],
    ids=range(5),
)
def test_expansion_is_bounded(bomb):
    result = tilebind("audit", "--node", "polaris", "--command", f"{bomb}\n{LINE}", status=None)
    assert "4 ranks on 1 node" in result.stdout or "line 1: " in result.stderr


WRAPPER = '#!/bin/bash\nexport CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\ntouch ran\nexec "$@"\n'


def judged_among(folder, lines, files):
    (folder / "job").mkdir()
    for name, text in {"job.sh": DIRECTIVES + lines, **files}.items():
        (folder / "job" / name).parent.mkdir(exist_ok=True)
        (folder / "job" / name).write_text(text)
    return ask("audit", "--node", "polaris", "job/job.sh", cwd=folder, status=None)


@pytest.mark.parametrize(
    ("lines", "files"),
    [
        ("srun ./pick ./app", {"pick": WRAPPER, "app": "\x7fELF\0"}),
        ("srun bash tools/pick.sh ./app", {"tools/pick.sh": WRAPPER.replace("\n", "\r\n")}),
        ("srun $SLURM_SUBMIT_DIR/pick ./app", {"pick": WRAPPER, "app": "#!/usr/bin/env python3\nprint(1)"}),
        ("source env.sh\nlaunch ./app", {"env.sh": 'launch() { srun ./pick "$@"; }', "pick": WRAPPER}),
        ("./steps.sh ./app", {"steps.sh": "#!/bin/sh\nsrun ./pick $1", "pick": WRAPPER}),
        (f"cat > pick <<'E'\n{WRAPPER}E\nsrun ./pick ./app", {"pick": "exit"}),
    ],
)
def test_scripts_beside_the_job_are_followed_and_not_run(tmp_path, lines, files):
    verdict = judged_among(tmp_path, lines, files)
    assert (gpus(verdict), verdict["not_judged"]) == (["gpu0", "gpu1", "gpu2", "gpu3"], [])
    assert "far_device" in kinds(verdict) and not list(tmp_path.rglob("ran"))
    assert any("pick" in note and "folder" in note for note in verdict["notes"]) != lines.startswith("cat")


@pytest.mark.parametrize(
    ("lines", "files"),
    [
        ("srun $TOOLS/pick.sh ./app", {"pick.sh": WRAPPER}),
        ("srun /pick.sh ./app", {"pick.sh": WRAPPER}),
        ("srun ./pick.sh ./app", {"pick.sh": "if then 'never closed"}),
        ("./setup.sh\nsrun ./pick.sh ./app", {"setup.sh": "./setup.sh"}),
    ],
)
def test_a_script_that_cannot_be_found_or_followed_is_named(tmp_path, lines, files):
    assert "what pick.sh does" in judged_among(tmp_path, lines, files)["not_judged"]


def test_a_copy_of_a_sites_script_goes_by_its_name(tmp_path):
    name = "set_affinity_gpu_polaris.sh"
    verdict = judged_among(tmp_path, f"srun ./{name} ./app", {name: "export CUDA_VISIBLE_DEVICES=$(./ask); $@"})
    assert gpus(verdict) == ["gpu3", "gpu2", "gpu1", "gpu0"]


@pytest.mark.parametrize("line", ["python train.py", "srun -N1 -n1 python train.py"])
def test_one_process_is_not_taken_to_use_all_its_jobs_gpus(line):
    verdict = judged("polaris", DIRECTIVES + line)
    assert verdict["not_judged"] == ["GPUs"] and any("sees 4 devices" in note for note in verdict["notes"])
    assert judged("polaris", DIRECTIVES.replace("gpus-per-node=4", "gpus-per-node=1") + line)["not_judged"] == []


@pytest.mark.parametrize(
    ("lines", "not_judged"),
    [
        ("source $HOME/steps.sh", "the launch in line 5"),
        ("source /site/functions.sh\nlaunch ./app", "the launch in line 6"),
        ("ssh node2 ./serve", "what ssh does"),
    ],
)
def test_a_launch_that_is_out_of_sight_is_not_passed(lines, not_judged):
    assert not_judged in judged("polaris", DIRECTIVES + lines)["not_judged"]


def test_programs_beside_a_launch_are_named():
    assert judged("polaris", f"{DIRECTIVES}python baseline.py\n{STEP}")["notes"][0].endswith("in line 5")


def test_a_step_of_common_tools_is_no_launch_beside_a_real_one():
    assert commands(f"{DIRECTIVES}srun -N2 -n2 bash -c 'mkdir /tmp/x; ln -s a b'\n{STEP}") == [STEP]


@pytest.mark.parametrize(
    ("script", "said", "unsaid"),
    [
        ("#SBATCH --gres=gpu:1 -c 4\n./app", "^$", "idle|plan"),
        ("#SBATCH --gres=gpu:1 --sockets-per-node=1\n./app", "--sockets-per-node", "idle|plan"),
        ("#SBATCH -N1 -n4 --exclusive\nmpirun -np 4 ./app", "--launcher", "PALS"),
    ],
)
def test_the_notes_concern_this_job(script, said, unsaid):
    notes = "\n".join(judged("dgx-a100", script)["notes"])
    assert re.search(said, notes) and not re.search(unsaid, notes)


def test_rounds_with_the_same_verdict_are_printed_once():
    script = "#PBS -l select=1\nfor gpu in 0 1 2; do ZE_AFFINITY_MASK=$gpu ./app & done"
    assert tilebind("audit", "--node", "aurora", "--command", script, status=1).stdout.count("split_rank") == 1


def test_a_job_that_asks_only_for_nodes_gets_them_whole():
    script = "#SBATCH -A project -p batch -t 20 -N 2\n{}torchrun --nproc_per_node=8 train.py"
    verdict = judged("lumi", script.format(""))
    assert kinds(verdict) == kinds(judged("lumi", script.format("#SBATCH --exclusive\n"))) == {"shared_cores"}
    assert "far_device" in kinds(judged("lumi", script.format("#SBATCH --gpus-per-node=8\n")))


@pytest.mark.parametrize(
    ("node", "queue", "is_whole"),
    [
        ("frontier", "", True),
        ("alps", "-p normal", True),
        ("jupiter", "-p booster", True),
        ("lumi", "--partition=standard-g", True),
        ("lumi", "-p small-g", False),
        ("perlmutter", "-q regular", True),
        ("perlmutter", "--qos shared", False),
        ("perlmutter", "-qgpu_shared", False),
        ("dgx-a100", "", False),
    ],
)
def test_the_script_has_every_cpu_where_the_site_gives_whole_nodes(node, queue, is_whole):
    script = f"#SBATCH -N1 --gpus-per-node=4 {queue} {{}}\ntorchrun --nproc_per_node=4 train.py"
    assert (places(judged(node, script.format(""))) == places(judged(node, script.format("--exclusive")))) == is_whole


def test_a_script_of_ones_own_is_not_taken_for_the_sites_of_that_name(tmp_path):
    name = "set_affinity_gpu_polaris.sh"
    assert gpus(judged_among(tmp_path, f"srun ./{name} ./app", {name: WRAPPER})) == ["gpu0", "gpu1", "gpu2", "gpu3"]


@pytest.mark.parametrize(
    ("start", "change", "line", "is_judged"),
    [
        ("python train.py", "$WORDS --log", "srun --gpus-per-task=1 $WORDS", True),
        ("python train.py", "./wrap $WORDS", "srun --gpus-per-task=1 $WORDS", False),
        ("python train.py --a 1", "python train.py --b 2", "srun --gpus-per-task=1 $WORDS", True),
        ("python train.py", "python -m torch.distributed.run x.py", "srun --gpus-per-task=1 $WORDS", False),
        ("python -m train", "python -m torch.distributed.run x.py", "srun --gpus-per-task=1 $WORDS", False),
        ("./app", "${WORDS}.sh", "srun --gpus-per-task=1 $WORDS", False),
        ("--gpus-per-task=1", "$WORDS --gpu-bind=none", "srun $WORDS ./app", False),
    ],
)
def test_words_that_a_branch_may_add_leave_the_first_ones_known(start, change, line, is_judged):
    script = f'{DIRECTIVES}WORDS="{start}"\nif [ -f key ]; then WORDS="{change}"; fi\n{line}'
    assert (judged("polaris", script)["not_judged"] == []) == is_judged


@pytest.mark.parametrize("wrapped", ["env ZE_AFFINITY_MASK=1.1 ./app", "bash -c 'ZE_AFFINITY_MASK=1.1 ./app'"])
def test_a_wrappers_mask_with_a_dot_shows_the_hierarchy_as_the_jobs_own_does(wrapped):
    script = f"#PBS -l select=1\n{{}}mpiexec -n 1 {wrapped}"
    assert gpus(judged("aurora", script.format(""))) == ["gpu1.1"]
    assert "no_device" in kinds(judged("aurora", script.format("export ZE_FLAT_DEVICE_HIERARCHY=FLAT\n")))


@pytest.mark.parametrize("binding", ["closest", "map_gpu:3,2,1,0", "single:1"])
def test_gpu_bind_needs_a_request_for_gpus(binding):
    script = f"#SBATCH -N1 --exclusive\nsrun -n4 -c16 --gpu-bind={binding} {{}} ./app"
    verdict = judged("perlmutter", script.format(""))
    assert verdict["not_judged"] == ["GPUs"] and any("ignores --gpu-bind" in note for note in verdict["notes"])
    assert judged("perlmutter", script.format("--gpus-per-node=4"))["not_judged"] == []


@pytest.mark.parametrize(
    "line",
    [
        "SINGULARITYENV_CUDA_VISIBLE_DEVICES=2 singularity exec image.sif ./app",
        "export APPTAINERENV_CUDA_VISIBLE_DEVICES=2 SINGULARITYENV_CUDA_VISIBLE_DEVICES=1\n"
        "CUDA_VISIBLE_DEVICES=0 srun -N1 -n1 --gpu-bind=none apptainer run image.sif ./app",
        "APPTAINERENV_CUDA_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=2 ./app",
    ],
)
def test_a_containers_own_mask_counts_inside_it(line):
    assert gpus(judged("polaris", DIRECTIVES + line)) == ["gpu2"]


@pytest.mark.parametrize(
    ("program", "text", "pins"),
    [
        ("python train.py", "psutil.Process().cpu_affinity(near[rank])", True),
        ("torchrun --nproc_per_node=4 $SLURM_SUBMIT_DIR/train.py", "os.sched_setaffinity(0, cores)", True),
        ("python train.py", "share = tilebind.bind()", True),
        ("python train.py", "print(psutil.Process().cpu_affinity())  # os.sched_setaffinity(0, cores)", False),
        ("python /elsewhere/train.py", "os.sched_setaffinity(0, cores)", False),
        ("gmx_mpi mdrun -pin on", "", True),
        ("gmx_mpi mdrun -pin off", "", False),
        ("vllm serve model -tp 4 --numa-bind", "", True),
    ],
)
def test_a_program_that_pins_itself_is_not_judged_by_the_cpus_that_it_starts_on(tmp_path, program, text, pins):
    verdict = judged_among(tmp_path, f"srun --cpu-bind=none {program}", {"train.py": text})
    assert ("CPUs" in verdict["not_judged"], "shared_cores" in kinds(verdict)) == (pins, not pins)
