// Feeds each input to the parser that its first byte picks. Anything but a result or a tilebind::Error is a fault.
#include <cstdint>
#include <cstdlib>
#include <tilebind/tilebind.hpp>

#include "audit/placement.hpp"
#include "base/text.hpp"
#include "decide/marks.hpp"
#include "gather/assign.hpp"
#include "gather/roster.hpp"
#include "options/setting_syntax.hpp"
#include "predict/line_verdict.hpp"
#include "probe/file_kinds.hpp"
#include "probe/gpu_contexts.hpp"
#include "probe/nvidia_table.hpp"
#include "running/process.hpp"
#include "script/directives.hpp"
#include "script/pasted_text.hpp"
#include "script/shell.hpp"
#include "tilebind/health.hpp"

namespace {

using namespace tilebind;
using Text = const std::string&;

/// Two Max cards, two NVIDIA cards and two AMD cards.
const Node& mixed_node() {
    static const Node node = [] {
        Node made = load_node("aurora", {});
        for (int index = 2; index < 6; ++index) {
            auto& card = made.cards[index];
            card.vendor = index < 4 ? Vendor::nvidia : Vendor::amd;
            card.uuid = "GPU-a" + std::to_string(index);
            card.parts.clear();
        }
        return made;
    }();
    return node;
}

/// Fewer cores make more runs.
const Node& small_node() {
    static const Node node = load_node("polaris", {});
    return node;
}

/// Lines of NAME=VALUE, without the names that lead to files.
Environment environment_from(std::string text) {
    std::replace(text.begin(), text.end(), '\n', '\0');
    auto environment = parse_variables(std::string(text));
    for (const char* name : {"TILEBIND_CONFIG", "TILEBIND_NODE", "TILEBIND_MEETING", "TILEBIND_CACHE"})
        environment.unset(name);
    return environment;
}

void plan_and_audit(const Node& node, const Environment& environment, Request request) {
    request.ranks = 3;
    audit(node, placements_of(node, environment, plan(node, environment, request)));
}

void variables(Text text) {
    const auto environment = environment_from(text);
    explain(mixed_node(), environment);
    named_nics(mixed_node(), environment, 1);
    plan_and_audit(mixed_node(), environment, Settings(environment).request());
}

void launcher_variables(Text text) {
    const auto environment = environment_from(text);
    detect_rank(environment);
    this_job(environment);
}

void marks(Text text) {
    const auto environment = environment_from(text);
    mark_text(mark_in(environment));
    without_leftovers(before_unasked_binding(environment));
    marked_share(mixed_node(), environment, 0, mixed_node().allowed_cpus);
}

void snapshot(Text text) {
    other_kind_of_file(text);
    const auto node = from_snapshot(text);
    if (from_snapshot(to_snapshot(node)) != node) std::abort();
    check(node, &small_node());
    report_line(node, {});
    plan_and_audit(node, {}, {});
}

void nvidia_table(Text text) {
    is_nvidia_table(text);
    const auto node = from_nvidia_table(text, "the table");
    from_snapshot(to_snapshot(node));
    check(node, nullptr);
    Request request;
    request.fill = text.size() % 2 != 0;
    plan_and_audit(node, {}, request);
}

void reports(Text text) {
    JobAudit job;
    for (const auto line : split(text, '\n')) job.read_line(line);
    job.finish();
}

void request_options(Text text) {
    Request request;
    const auto& options = tilebind::request_options();
    for (const auto line : split_nonempty(text, '\n'))
        set_option(request, options[static_cast<unsigned char>(line[0]) % options.size()].name, line.substr(1));
    plan_and_audit(mixed_node(), {}, request);
}

void launch_line(const Node& node, Text text) {
    if (text.find("TILEBIND_CONFIG") == std::string::npos)
        audit_script(node, {}, {text, {}, {}, text.size() % 2 != 0 ? std::optional(GpuChoice::blocks) : std::nullopt});
}

/// Without a prediction behind it, the shell gets many more runs.
void shell_script(Text text) {
    const auto plain = plain_script(text);
    directives_in(plain, "#SBATCH");
    Shell shell({}, [](const ShellCommand& command, const ShellVariables& variables) {
        script_called(command.words, variables);
        return std::optional<std::string>();
    });
    shell.follow(plain);
}

void typed_flags(Text text) {
    std::vector<Word> all;
    for (const auto word : split(text, ' ')) all.push_back({std::string(word), std::string(word)});
    LineQuestion question;
    for (std::span<const Word> words = all; !words.empty();) {
        const auto flag = take_any_flag(words);
        if (!flag) return;
        question.flags.push_back(*flag);
    }
    audit_script(small_node(), {}, question);
}

void process_files(Text text) {
    parse_process(text);
    parse_memory_policy(text);
    parse_device_cgroup(text);
    parse_drm_client(mixed_node(), 1, text);
}

/// No mutation finds a checksum, so the text also goes in with a sound one.
void rosters(Text text) {
    const auto sealed = roster_line(7, 1, without(text, "\n"));
    for (const auto& file : {text, roster_text(sealed) + text}) {
        parse_roster(7, 2, file);
        parse_verdict(7, 2, file);
    }
}

/// The text is what another rank says of its grant, behind the release.
void grants(Text text) {
    const auto exchange = [&](Text own) { return std::vector{own, own.substr(0, own.find(';') + 1) + text}; };
    const Environment environment{{"MPI_LOCALRANKID", "0"}, {"MPI_LOCALNRANKS", "2"}, {"CUDA_VISIBLE_DEVICES", "0"}};
    static const auto job = this_job(environment);
    assign(small_node(),
           {.environment = environment, .asked = {}, .purpose = Purpose::dry_run, .job = job, .exchange = exchange});
}

struct Target {
    void (*parse)(Text);
    const char* example;
};

const std::vector<Target> targets{
    {variables, "ZE_AFFINITY_MASK=0.0,1\nZE_FLAT_DEVICE_HIERARCHY=COMPOSITE\nZEX_NUMBER_OF_CCS=0:2,1:4"},
    {variables, "ONEAPI_DEVICE_SELECTOR=level_zero:*.*;!cuda:1\nUR_LOADER_PRELOAD_FILTER=0"},
    {variables,
     "CUDA_VISIBLE_DEVICES=1,GPU-a2\nROCR_VISIBLE_DEVICES=0x1,0\nHIP_VISIBLE_DEVICES=1\nTILEBIND_DEVICE=gpu2"},
    {variables,
     "OMP_NUM_THREADS=4,2\nGOMP_CPU_AFFINITY=0-6:2 "
     "9\nOMP_PLACES={1:4}:2:4,{9}\nKMP_AFFINITY=proclist=[1,3],explicit\nCCL_WORKER_AFFINITY=5,6"},
    {variables,
     "MPICH_OFI_NIC_POLICY=USER\nMPICH_OFI_NIC_MAPPING=0:0;1:1-2\nUCX_NET_DEVICES=cxi0:1\nNCCL_IB_HCA==cxi1"},
    {variables,
     "TILEBIND_OPTIONS=--per card --no-smt --cpus '1-8, 53' --nic=hsn0,hsn4 --cpu-only 0 --part any/2 --wait 1.5"},
    {launcher_variables,
     "SLURM_STEP_TASKS_PER_NODE=2(x3),1\nSLURM_LOCALID=1\nSLURM_NODEID=2\nSLURM_CPU_BIND_TYPE=mask_cpu:\nSLURM_CPU_"
     "BIND_LIST=0x1*2,0x2"},
    {launcher_variables,
     "LOCAL_RANK=0\nLOCAL_WORLD_SIZE=2\nRANK=3\nWORLD_SIZE=4\nGROUP_WORLD_SIZE=2\nTORCHELASTIC_RUN_ID=a"},
    {launcher_variables, "MPI_LOCALRANKID=0\nMPI_LOCALNRANKS=2\nI_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0\nPALS_APID=1.0"},
    {marks,
     "TILEBIND_BOUND=Hydra:1/2 1/2 "
     "--per=card\nTILEBIND_DEFAULTS=OMP_NUM_THREADS\nOMP_NUM_THREADS=2\nTILEBIND_DEVICE=gpu0.1\nTILEBIND_NICS=hsn0"},
    {[](Text text) { select_device(view(mixed_node(), {}), text); }, "level_zero:gpu:1"},
    {[](Text text) { resolve_list(mixed_node(), view(mixed_node(), {}), text); }, "gpu0.1,ze1,0000:6c:00.0"},
    {[](Text text) { CpuSet::parse(text); }, "1-8, 12"},
    {request_options,
     "\x01"
     "2\n\x02"
     "all"},
    {[](Text text) { Settings({}, parse_site_file(text, "site")); },
     "# Site\nper = card\nreserve = \"0, 52\"\nsmt = yes\n"},
    {[](Text text) { launch_line(mixed_node(), text); },
     "export A=\"$B\"\nmpiexec -n 4 --ppn 2 \\\n --cpu-bind=list:1-8:9 --gpu-bind list:0.0:1.1 -d 2 "
     "gpu_tile_compact.sh a >b &"},
    {[](Text text) { launch_line(small_node(), text); },
     "#SBATCH -N2\nsrun -n8 -c4 --gres=gpu:4 --gpu-bind=single:1 -m block:fcyclic --cpu-bind=cores --export=ALL,A=1 a"},
    {[](Text text) { launch_line(small_node(), text); },
     "srun -n2 --cpu-bind=map_ldom:0*2 --gpu-bind=mask_gpu:0x3,10 env A=1 numactl -m 0 tilebind run --per card -- a"},
    {[](Text text) { launch_line(small_node(), text); },
     "mpirun --map-by ppr:2:numa:PE=2 --bind-to core -H a:8 --mca a b -x A=1 a"},
    {[](Text text) { launch_line(small_node(), text); },
     "mpiexec -bind-to core:2 -map-by numa -gpus-per-proc 1 -n 1 a : -n 2 -env A 1 b"},
    {[](Text text) { launch_line(mixed_node(), text); }, "I_MPI_OFFLOAD=1 mpiexec -n 2 taskset -c 1 a"},
    {[](Text text) { launch_line(small_node(), text); },
     "flux run -N1 -n2 -g1 -o 'cpu-affinity=map:0-3;0xf0' -o gpu-affinity=per-task a"},
    {typed_flags, "-n 4 -N 2 --cpu-bind mask_cpu:0xf,f0 --gpu-bind map_gpu:3*2 --mem-bind list:0:1 --env A=1,2"},
    {process_files, "12 (a) b) S 1 1 1 0 -1 4194368 0 0 0 0 5 6 0 0 20 0 3 0 9"},
    {process_files, "55d0 prefer (many):2-3 file=/a\n4:devices,cpu:/slurm\n0::/"},
    {process_files, "drm-driver:\txe\ndrm-pdev:\t0000:18:00.0\ndrm-total-vram1:\t64 MiB\ndrm-cycles-ccs:\t9"},
    {[](Text text) { launch_line(small_node(), text); },
     "[me@a ~]$ A=(1 \"b c\"); declare -A H=([k]=2)\nf() { local n=${1:-2}; shift; for i in {1..2} $(seq 2); do "
     "((n*=i+A[0]?2:3)); done\n"
     "srun -n$n \"${@:1}\" ${A[@]/b/x} ${H[k]%%2*} 2>&1 | tee -a l; }\ncase $X in a|b) f 1 a;; *) [[ -z $Y && 1 -lt 2 "
     "]] || f;; esac"},
    {[](Text text) { launch_line(small_node(), text); },
     "#PBS -l select=2:mpiprocs=2:ngpus=2\nN=`sort -u $PBS_NODEFILE | wc -l`\ncat >w <<-E\n\texport "
     "CUDA_VISIBLE_DEVICES=\\$((PMI_RANK%$N))\n"
     "\"\\$@\"\nE\nif [ -z \"$M\" ]; then read M <<< $(printf %d 2); fi\nwhile false; do :; done; eval mpiexec -n $M "
     "./w lmp -k on g 2 &"},
    {[](Text text) { launch_line(small_node(), text); },
     "sbatch -c8 <<'E'\n#SBATCH -N1 -G2 -A <a>\nsrun apptainer exec i bash -c 'torchrun --nproc 2 "
     "--numa-binding=exclusive -m tilebind.torch x'\nE"},
    {shell_script,
     "#SBATCH -A <a> 'b'\nA=(1 \"b c\" [5]=$X); declare -A H=([k]=2); S=a/b.c; echo ${A[@]:1:2} ${#A[1]} ${S##*/} "
     "${S//a/x} ${!S} $'a\\n' {a,b}{01..3}"},
    {shell_script,
     "f() { local -i n=${1:-2}; shift 1; for ((i=0;i<n;i++)); do ((m=i<<2?-n:2**3%0x2)) && continue; done; return 0; "
     "}\nf 1 \"$@\" || let k++"},
    {shell_script,
     "cat >w <<-E\n\tN=`expr 1 + 2`\nE\n. w; IFS=, read -ra L <<< $(seq -s, 3); printf '%d\\n' $N | sort -u | head -n1 "
     "| awk '{print $1}' | tr a b | cut -d, -f1 | wc -l >f &"},
    {shell_script,
     "set -- a; case $1 in (a|b*) [ -z \"$Y\" -o 1 -lt 2 ];; *) eval \"unset Z\";; esac; until [[ ! ( $A == a* ) ]]; "
     "do export A=`a`; done; bash -c a"},
    {nvidia_table,
     "\t\x1b[4mGPU0\tGPU1\tGPU2\tNIC0\tmlx5_1\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n"
     "GPU0\t X \tNV4\tSYS\tPIX\tSYS\t0-1,4-5\t0\t\tN/A\nGPU1\tNV4\t X \tSYS\tPXB\tSYS\t2-3,6-7\t1,3\t\t2\n"
     "GPU2    SYS     SYS      X      SYS     PHB             1       N/A\n  NIC0: mlx5_0\n"},
    {rosters, "1 origin gpu0;0-3;0;;1"},
    {grants, "gpu1,gpu2;0-7;0-3;pj;cores-per-rank=2 smt=true;smt"},
};

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

/// Starts afresh from an example now and then, so that every parser has input that it accepts.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
    constexpr unsigned one_in = 50;
    if (seed % one_in != 0) return LLVMFuzzerMutate(data, size, most);
    const auto index = seed / one_in % targets.size();
    const auto input = (static_cast<char>(index) + std::string(targets[index].example)).substr(0, most);
    std::copy(input.begin(), input.end(), data);
    return input.size();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
    const std::string text(reinterpret_cast<const char*>(data), size);
    if (text.find("tilebind_report") != std::string::npos)
        reports(text);
    else if (text.starts_with('{'))
        snapshot(text);
    else if (!text.empty())
        targets[data[0] % targets.size()].parse(text.substr(1));
    return 0;
} catch (const Error&) {
    return 0;
}
