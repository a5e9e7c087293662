"""How a site runs jobs is data in its model or in its file, and no code goes by a model's name."""

import json
import re

import pytest
from support import ROOT, ask, refusal, tilebind
from verdicts import gpus, judged, kinds, places

MODELS = sorted((ROOT / "data" / "models").glob("*.json"))
WARPX = """#SBATCH -N2 -q regular --ntasks-per-node=4 --gpus-per-node=4 --gpu-bind=none --cpus-per-task={}
EXE=./warpx
srun --cpu-bind=cores bash -c "
    export CUDA_VISIBLE_DEVICES=\\$((3-SLURM_LOCALID));
    ${{EXE}} inputs" > output.txt
"""
ON_AURORA = "#PBS -l select=1\n{}\nmpiexec -n 12 --ppn 12 --cpu-bind list:1:2:3:4:5:6:53:54:55:56:57:58 {} ./app"


def site_file(folder, *lines):
    (folder / "site.conf").write_text("\n".join(lines))
    return {"TILEBIND_CONFIG": folder / "site.conf"}


def test_on_perlmutter_a_count_of_cpus_counts_hardware_threads():
    verdict = judged("perlmutter", WARPX.format(16))
    assert [(one["kind"], one["ranks"]) for one in verdict["findings"]] == [("far_device", [1, 2, 3])]
    assert [cpus for cpus, _ in places(verdict)][:2] == ["0-7,64-71", "8-15,72-79"]
    assert judged("perlmutter", WARPX.format(32))["findings"] == []


def test_on_perlmutter_a_gpu_for_each_task_does_not_spread_too_few_cpus():
    script = "#SBATCH -N4 -q regular --ntasks-per-node=4 -c16 --gpus-per-task=1\nsrun --cpu-bind=cores ./app"
    verdict = judged("perlmutter", script)
    assert (kinds(verdict), verdict["better"]) == ({"far_device"}, "srun --cpu-bind=cores -c 32 ./app")


@pytest.mark.parametrize(
    ("node", "queue", "first_two"),
    [
        ("perlmutter", "-q regular", ["0-127", "0-127"]),
        ("perlmutter", "--qos=shared", ["0,64", "1,65"]),
        ("frontier", "", ["1", "9"]),
        ("lumi", "-p standard-g", ["1", "2"]),
    ],
)
def test_tasks_without_a_count_of_cpus_get_the_sites_default(node, queue, first_two):
    verdict = judged(node, f"#SBATCH -N1 --gpus-per-node=4 {queue}\nsrun -n4 ./app", "--slurm", "26.05")
    assert [cpus for cpus, _ in places(verdict)][:2] == first_two


@pytest.mark.parametrize(
    ("modules", "is_flat"),
    [
        ("", False),
        ("module load frameworks", True),
        ("ml cmake frameworks/2025.2.0", True),
        ("module load frameworks; export ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", False),
        ("export ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE; module -q load frameworks", True),
        ("module load frameworks/2025.2.0; module unload frameworks", False),
        ("module load frameworks; module restore", False),
        ("module spider frameworks", False),
    ],
)
def test_a_module_sets_what_the_site_says(modules, is_flat):
    assert ("no_device" in kinds(judged("aurora", ON_AURORA.format(modules, "gpu_tile_compact.sh")))) == is_flat


def test_a_job_starts_with_the_sites_variables_unless_an_unread_file_may_change_them():
    assert gpus(judged("aurora", ON_AURORA.format("", "env ZE_AFFINITY_MASK=1")))[0] == "gpu1.0,gpu1.1"
    assert gpus(judged("aurora", ON_AURORA.format(". ~/env", "env ZE_AFFINITY_MASK=1")))[0] == "gpu0.1"


@pytest.mark.parametrize(
    ("model", "script"),
    [
        ("el-capitan", "flux run -N1 -n4 -x ./app"),
        ("perlmutter", WARPX.format(16)),
        ("perlmutter", "srun -N1 -n4 -c32 --gpus-per-node=4 ./warpx"),
        ("lumi", "#SBATCH -N1 -p standard-g --gpus-per-node=8\ntorchrun --nproc_per_node=8 x.py"),
        ("aurora", ON_AURORA.format("module load frameworks", "gpu_tile_compact.sh")),
    ],
)
def test_a_verdict_goes_by_the_facts_and_not_by_the_name(model, script, tmp_path):
    snapshot = json.loads(tilebind("snapshot", "--node", model).stdout)
    (tmp_path / "renamed.json").write_text(json.dumps(snapshot | {"name": "other", "is_model": False}))
    (tmp_path / "bare.json").write_text(json.dumps(snapshot | {"site": []}))
    assert judged(tmp_path / "renamed.json", script) == judged(model, script)
    assert places(judged(tmp_path / "bare.json", script)) != places(judged(model, script))


def test_the_sites_file_states_the_same_facts(tmp_path):
    script = "#SBATCH -N1 -p big --gpus-per-node=8\nml gpus\nsrun -n2 -c4 --cpu-bind=cores pick ./app"
    facts = ["slurm-cpus = threads", "script.pick = cards-reversed", "module.gpus = OMP_NUM_THREADS=5", "smt = true"]
    verdict = judged("dgx-h100", script, env=site_file(tmp_path, *facts))
    assert places(verdict) == [("0-1,112-113", "gpu7"), ("56-57,168-169", "gpu6")]
    assert "too_many_threads" in kinds(verdict)
    unsized = script.replace("-c4 --cpu-bind=cores", "")
    assert places(judged("dgx-h100", unsized, env=site_file(tmp_path, "whole-nodes = b*")))[0][0] == "0-55,112-167"


def test_the_sites_file_goes_before_the_model(tmp_path):
    assert judged("perlmutter", WARPX.format(16), env=site_file(tmp_path, "slurm-cpus = cores"))["findings"] == []


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("slurm-cpus = hyperthreads", "use one of cores, threads"),
        ("module.x = FLAT", "NAME=VALUE"),
        ("gpu-order.amrex = 0,2", "each GPU's number once"),
        ("mpibind", "needs a value"),
    ],
)
def test_a_bad_fact_is_refused_with_its_line(line, said, tmp_path):
    message = refusal("explain", "--node", "polaris", env=site_file(tmp_path, "", line))
    assert "site.conf:2" in message and said in message


def test_a_snapshot_may_hold_a_fact_of_a_later_release(tmp_path):
    snapshot = ask("snapshot", "--node", "polaris")
    for key, status in (("later", 0), ("mpibind", 2)):
        (tmp_path / "node.json").write_text(json.dumps(snapshot | {"site": [{"key": key, "value": "x"}]}))
        tilebind("plan", "--node", tmp_path / "node.json", status=status)


def test_each_fact_has_its_source_and_no_code_names_a_model():
    facts = [fact for path in MODELS for fact in json.loads(path.read_text()).get("site", [])]
    assert facts and all(fact["source"] for fact in facts)
    named = re.compile('"({})"'.format("|".join(path.stem for path in MODELS)))
    assert [path.name for path in (ROOT / "src").rglob("*.?pp") if named.search(path.read_text())] == []
