"""`audit` on what stands between a launcher and its program, and on programs that pick their own GPU."""

import pytest
from verdicts import gpus, judged, kinds, places

PERLMUTTER = "srun -N1 -n4 -c32 --gpus-per-node=4"
REVERSED = ["gpu3", "gpu2", "gpu1", "gpu0"]
IN_ORDER = REVERSED[::-1]
PICK = "export CUDA_VISIBLE_DEVICES=$((3 - SLURM_LOCALID))"


def better(node, script, *options):
    """The better line, which has no findings itself."""
    line = judged(node, script, *options)["better"]
    assert judged(node, line, *options)["findings"] == []
    return line


@pytest.mark.parametrize(
    "script",
    [
        f"{PERLMUTTER} bash -c '{PICK}; ./app'",
        f'{PERLMUTTER} bash -c "\n  export CUDA_VISIBLE_DEVICES=\\$((3-SLURM_LOCALID));\n  $EXE_DIR/app in" > out',
        f"{PERLMUTTER} sh -c 'CUDA_VISIBLE_DEVICES=$((3 - SLURM_PROCID % 4)) exec \"$@\"' sh ./app",
        f"cat > pick <<'EOF'\n#!/bin/bash\n{PICK}\nexec \"$@\"\nEOF\nchmod +x pick\n{PERLMUTTER} ./pick ./app\nrm pick",
        f"cat << EOF > w_$$\nG=(3 2 1 0)\nexport CUDA_VISIBLE_DEVICES=\\${{G[\\$SLURM_LOCALID]}}\n\\$*\nEOF\n"
        f"{PERLMUTTER} bash w_$$ a",
        f"{PERLMUTTER} apptainer exec --nv -B /a:/b my.sif bash -c '{PICK}; nsys profile -o out ./app'",
    ],
)
def test_a_wrapper_whose_text_is_at_hand_is_followed(script):
    verdict = judged("perlmutter", script)
    assert (verdict["findings"], verdict["not_judged"], gpus(verdict)) == ([], [], REVERSED)


def test_a_variable_in_double_quotes_is_the_batch_scripts():
    script = '#SBATCH -N1 -n4 -c16 --gpus-per-node=4\nsrun bash -c "CUDA_VISIBLE_DEVICES=$SLURM_LOCALID ./app"'
    assert gpus(judged("perlmutter", script)) == ["gpu0"] * 4


def test_a_wrapper_may_pin_and_may_try_each_launchers_variable():
    wrapper = "r=${OMPI_COMM_WORLD_LOCAL_RANK:-$MPI_LOCALRANKID}\ncase $r in 0) n=3;; 1) n=2;; *) n=$((3-r));; esac\n"
    wrapper += 'CUDA_VISIBLE_DEVICES=$r numactl --cpunodebind=$n --membind $n "$@"'
    script = f"export CUDA_DEVICE_ORDER=PCI_BUS_ID\ncat >w.sh <<'E'\n{wrapper}\nE\nmpiexec.mpich -n 4 ./w.sh ./app"
    verdict = judged("polaris", script)
    assert (verdict["findings"], verdict["not_judged"], places(verdict)[0]) == ([], [], ("24-31,56-63", "gpu0"))


@pytest.mark.parametrize(
    "script",
    [
        f"{PERLMUTTER} bash -c 'export CUDA_VISIBLE_DEVICES=$(./pick.py); ./app'",
        f"cat >w <<'E'\n{PICK}; \"$@\"\nE\nsed -i s/3/4/ w\n{PERLMUTTER} ./w ./app",
        f"{PERLMUTTER} bash -c 'if [ -f a ]; then CUDA_VISIBLE_DEVICES=0 a; else CUDA_VISIBLE_DEVICES=1 a; fi'",
    ],
)
def test_a_wrapper_that_is_not_clear_is_not_guessed(script):
    verdict = judged("perlmutter", script)
    assert verdict["findings"] == [] and "GPUs" in verdict["not_judged"]


def test_tilebind_goes_behind_a_wrapper_that_writes_the_mask():
    pick = "export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID"
    line = better("perlmutter", f"{PERLMUTTER} bash -c '{pick}; ./app -i in' < in")
    assert line == f"{PERLMUTTER} bash -c '{pick}; tilebind run --keep-gpus -- ./app -i in' < in"
    assert gpus(judged("perlmutter", line)) == IN_ORDER
    script = f"cat >w <<'E'\n{pick}; exec \"$@\"\nE\n{PERLMUTTER} ./w ./app"
    assert judged("perlmutter", script)["better"] == f"{PERLMUTTER} ./w tilebind run --keep-gpus -- ./app"


@pytest.mark.parametrize(
    "workers",
    [
        "torchrun --nproc_per_node=4 x.py",
        "torchrun --nnodes 2 --nproc-per-node gpu --rdzv_id $RANDOM x.py --nproc_per_node 1",
        "python -u -m torch.distributed.run --standalone --nproc_per_node 4 -m my.train",
        "accelerate launch --multi_gpu --num_machines 2 --num_processes 8 x.py",
        "deepspeed x.py --deepspeed",
        "bash -c 'source env; torchrun --node_rank $SLURM_PROCID --nproc_per_node 4 x.py'",
    ],
)
def test_a_launcher_inside_a_launcher(workers):
    line = f"srun -N2 -n2 -c72 --gpus-per-node=4 {workers}"
    verdict = judged("alps", line)
    assert (places(verdict), verdict["not_judged"]) == ([("0-71", gpu) for gpu in IN_ORDER], [])
    assert [one["ranks"] for one in verdict["findings"] if one["kind"] == "far_device"] == [[1, 2, 3]]
    assert "-c 288" in better("alps", line) and "tilebind.torch" in verdict["better"]


def test_torchruns_own_binding_and_a_wrapper_that_sets_its_variable():
    verdict = judged("lumi", "torchrun --nproc-per-node 8 --numa-binding=exclusive x.py")
    assert (verdict["findings"], places(verdict)[1]) == ([], ("57-63,121-127", "gpu1"))
    assert gpus(judged("perlmutter", f"{PERLMUTTER} bash -c 'LOCAL_RANK=$SLURM_LOCALID python x.py'")) == IN_ORDER


def test_an_unknown_launcher_is_not_taken_for_a_program():
    line = "srun -N2 -n2 -c64 --gpus-per-node=4"
    assert "what composer does" in judged("perlmutter", f"{line} composer --nproc 4 x.py")["not_judged"]
    verdict = judged("perlmutter", f"{PERLMUTTER} bash run.sh")
    assert "what run.sh does" in verdict["not_judged"] and verdict["better"] is None


def test_torchrun_alone():
    assert kinds(judged("dgx-h100", "torchrun --nproc-per-node 8 x.py")) == {"shared_cores", "split_rank"}
    assert (
        better("dgx-h100", "torchrun --nproc-per-node 8 x.py") == "torchrun --nproc-per-node 8 -m tilebind.torch x.py"
    )
    [finding] = [one for one in judged("polaris", "torchrun --nproc 5 x.py")["findings"] if one["kind"] == "no_device"]
    assert (finding["ranks"], finding["message"]) == ([4], "rank 4 asks for device 4, but sees only 4 GPUs")
    assert "what accelerate does" in judged("polaris", "accelerate launch --config_file a.yaml x.py")["not_judged"]


@pytest.mark.parametrize(
    ("node", "program", "used"),
    [
        ("polaris", "lmp -k on g 1", ["gpu0"] * 4),
        ("polaris", "lmp -k on g 2 -in in", ["gpu0", "gpu1"] * 2),
        ("polaris", "gmx_mpi mdrun -gpu_id 23", ["gpu2", "gpu2", "gpu3", "gpu3"]),
        ("polaris", "./app --kokkos-map-device-id-by=mpi_rank", IN_ORDER),
        ("polaris", "./app amrex.use_gpu_aware_mpi=1", IN_ORDER),
        ("perlmutter", "./app amrex.use_gpu_aware_mpi=1", REVERSED),
    ],
)
def test_known_programs_pick_by_their_own_rules(node, program, used):
    assert gpus(judged(node, f"srun -N1 -n4 -c8 --gpus-per-node=4 {program}")) == used


@pytest.mark.parametrize(
    "program", ["lmp -k on g 4 -sf kk < in", "lmp -pk gpu 4 2>&1 | tee log", "python x.py", "./app"]
)
def test_the_better_line_shows_a_program_the_gpus_that_it_saw(program):
    launch = "srun -N1 -n4 --gpus-per-node=4 --cpu-bind=none"
    assert better("perlmutter", f"{launch} {program}") == f"{launch} tilebind run --keep-gpus -- {program}"


def test_a_program_can_ask_for_more_gpus_than_it_sees():
    assert "no_device" in kinds(judged("perlmutter", "srun -N1 -n4 --gpus-per-task=1 lmp -k on g 4"))


def test_the_options_of_tilebinds_torch_module_are_its_own():
    verdict = judged("polaris", "torchrun --nproc_per_node 4 -m tilebind.torch --keep-gpus t.py")
    assert (verdict["findings"], verdict["not_judged"], gpus(verdict)) == ([], [], IN_ORDER)


def test_idle_gpus_do_not_vanish_by_becoming_intended():
    verdict = judged("polaris", "mpiexec -n 2 --cpu-bind list:24-31:16-23 ./app", "--gpu-choice", "by-rank")
    assert (kinds(verdict), verdict["better"]) == ({"idle_device"}, None)


def test_a_stated_choice_wins_over_the_plan():
    line = "mpiexec -n 4 --ppn 4 --cpu-bind none tilebind run --see job -- ./app"
    assert judged("polaris", line)["findings"] == []
    [finding] = judged("polaris", line, "--gpu-choice", "by-rank")["findings"]
    assert (finding["kind"], finding["ranks"]) == ("far_device", [0, 1, 2, 3])
