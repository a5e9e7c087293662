#include "predict/batch_job.hpp"

#include "base/text.hpp"
#include "script/directives.hpp"
#include "simulators/slurm_step.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using BatchSystem = BatchJob::Scheduler;

Flag count_flag(Meaning meaning, const char* name, int count) {
    return {meaning, name, {std::to_string(count), ""}, ""};
}

/// Those that the scheduler obeys.
std::vector<Directive> obeyed(std::string_view script, std::string_view prefix, BatchJob& job) {
    auto all = directives_in(script, prefix);
    const auto late = std::ranges::find_if(all, [](const Directive& one) { return one.is_late; });
    // Behind `<<`, they are those of another script.
    if (late != all.end() && !has_text(script, "<<"))
        job.notes.push_back(
            fmt::format("line {}: {} stands behind the first command, so the scheduler ignores it; move it up",
                        late->line, prefix));
    all.erase(late, all.end());
    return all;
}

/// The flags that sbatch or `flux batch` has and its launcher lacks, or that tilebind has no use for there. None of
/// them binds.
bool is_batch_flag(std::string_view name) {
    return is_among(name, {"-a", "--array", "--export-file", "--get-user-env", "--ignore-pbs", "--kill-on-invalid-dep",
                           "--no-requeue", "--oom-kill-step", "--parsable", "--requeue", "--segment", "--stepmgr",
                           "--wait-all-nodes"}) ||
           is_among(name, {"--cores-per-slot", "--dump", "--gpus-per-slot", "--nslots"});
}

std::vector<Flag> directive_flags(const Dialect& dialect, const std::vector<Directive>& directives) {
    std::vector<Flag> flags;
    for (const auto& directive : directives)
        for (std::span<const Word> words = directive.words; !words.empty();) {
            if (is_among(words[0].text, {"hetjob", "packjob"}))
                flags.push_back({Meaning::other_launch, words[0].text, {}, words[0].text});
            std::optional<Flag> flag;
            try {
                if (words[0].text.starts_with('-')) flag = take_flag(*dialect.syntax, words);
            } catch (const Error&) {
                break;  // Such as sbatch's -W, which has a value only for srun.
            }
            if (flag) {
                flags.push_back(*flag);
                continue;
            }
            const auto& text = words[0].text;
            const auto name = text.substr(0, text.starts_with("--") ? text.find('=') : 2);
            if (name.size() > 1 && name.starts_with('-') && name != "--" && !is_batch_flag(name))
                flags.push_back({Meaning::unknown, name, {}, words[0].typed});
            words = words.subspan(1);
        }
    return flags;
}

/// A job holds what a step with all its tasks would.
void hold_slurm_job(const Node& node, const Environment& environment, BatchJob& job) {
    LaunchLine line;
    line.dialect = &dialect_named("slurm");
    line.defaults = job.flags;
    line.parts.emplace_back();
    // With no request for GPUs, it can only have them at a site that gives whole nodes.
    const auto asks_for_part = [](const Flag& flag) {
        return flag.meaning >= Meaning::ranks && flag.meaning < Meaning::variable && flag.meaning != Meaning::nodes;
    };
    if (line.has(Meaning::nodes) && std::ranges::none_of(job.flags, asks_for_part)) {
        job.flags.push_back({Meaning::exclusive, "--exclusive", {}, ""});
        if (!site_gives_whole_nodes(node, line))
            job.assumptions.push_back({"the job asks only for nodes, and is taken to get them whole"});
        line.defaults = job.flags;
    }
    if (!line.has(Meaning::nodes) && !line.has(Meaning::ranks)) {
        const int gpus = std::max(1, count_of(numbered_gpus(node, environment)));
        const int nodes = std::max(1, (line.written_count(Meaning::gpus).value_or(1) + gpus - 1) / gpus);
        job.flags.push_back(count_flag(Meaning::nodes, "--nodes", nodes));
        line.defaults = job.flags;
    }
    line.overrides = {{Meaning::cpu_bind, "--cpu-bind", {"none", ""}, ""},
                      {Meaning::gpu_bind, "--gpu-bind", {"none", ""}, ""}};
    // The first node is the same whatever their number.
    const bool knows_nodes = !line.has(Meaning::nodes) || line.written_count(Meaning::nodes);
    if (!knows_nodes && !line.has(Meaning::ranks)) line.overrides.push_back(count_flag(Meaning::nodes, "--nodes", 1));
    const auto is_unknown = [](const Flag* flag) {
        return flag->meaning > Meaning::nodes && flag->meaning < Meaning::depth && !flag->value.unexpanded.empty();
    };
    const auto all = line.flags();
    if (!site_gives_whole_nodes(node, line)) job.cpus.emplace();
    if (std::ranges::any_of(all, is_unknown)) return;
    LineLayout layout;
    try {
        lay_out(node, environment, line, layout);
    } catch (const UnknownValue&) {
        return;
    }
    if (knows_nodes) job.nodes = layout.nodes;
    job.ranks_per_node = layout.ranks;
    if (knows_nodes && (!line.has(Meaning::ranks) || layout.job_ranks))
        job.ranks = layout.job_ranks.value_or(layout.ranks * layout.nodes);
    job.cpus = union_of(layout.cpus);
    if (layout.holds_whole_nodes || job.cpus == node.allowed_cpus) job.cpus.reset();
    job.guesses_cpu_unit = job.cpus && layout.guesses_cpu_unit;
    for (const auto& note : layout.notes)
        if (job.cpus && (job.cpus->empty() || has_text(note, "-c "))) job.cpu_notes.push_back(note);
    if (layout.masks.empty()) return;
    for (const auto gpu : numbered_gpus(node, environment))
        if (layout.job_gpus.empty() || holds(layout.job_gpus, node.leaves(gpu).at(0))) job.gpus.push_back(gpu);
}

/// "2:ncpus=64:ngpus=4", or Torque's "2:ppn=4:gpus=4".
void read_chunks(const Node& node, const Environment& environment, std::string_view chunks, BatchJob& job) {
    if (holds(chunks, '+') || chunks.empty()) return;
    const auto parts = split(chunks, ':');
    job.nodes = holds(parts[0], '=') ? 1 : whole_number(parts[0]);
    job.ranks_per_node = 1;
    for (const auto part : parts) {
        const auto name = part.substr(0, part.find('='));
        const auto value = whole_number(part.substr(part.find('=') + 1));
        if (name == "mpiprocs" || name == "ppn") job.ranks_per_node = value;
        if ((name == "ncpus" || name == "ppn") && value < count_of(domains(node, Level::core))) {
            job.cpus.emplace();
            job.cpu_notes = {"the job asks PBS for only some of the cores, and which it gets depends on the site"};
        }
        if ((name == "ngpus" || name == "gpus") && value) {
            job.gpus = numbered_gpus(node, environment);
            job.gpus.resize(std::min(*value, count_of(job.gpus)));
        }
    }
}

void hold_pbs_job(const Node& node, const Environment& environment, const std::vector<Directive>& directives,
                  BatchJob& job) {
    bool is_exclusive = false;
    std::string request;
    for (const auto& directive : directives)
        for (const auto& word : directive.words)
            for (auto resource : split(word.text, ',')) {
                if (resource.starts_with("-l")) resource.remove_prefix(2);
                if (resource.starts_with("select=") || resource.starts_with("nodes=")) {
                    request = resource;
                    read_chunks(node, environment, resource.substr(resource.find('=') + 1), job);
                }
                is_exclusive = is_exclusive || (resource.starts_with("place=") && has_text(resource, "excl"));
            }
    if (is_exclusive) job.cpus.reset();
    if (is_exclusive) job.cpu_notes.clear();
    if (job.nodes < 1 || job.ranks_per_node < 1 || 1LL * *job.nodes * *job.ranks_per_node > limits::ranks_per_job) {
        job.nodes.reset();
        if (!request.empty()) job.flags = {{Meaning::nodes, "#PBS", {request, "", request}, ""}};
        return;
    }
    job.ranks = *job.nodes * *job.ranks_per_node;
    job.flags = {count_flag(Meaning::nodes, "select", *job.nodes), count_flag(Meaning::ranks, "select", *job.ranks),
                 count_flag(Meaning::per_node, "mpiprocs", *job.ranks_per_node)};
}

/// A line for each of `each` slots of every host.
std::string host_lines(std::optional<int> hosts, int each, std::string_view source) {
    constexpr long long most = 16384;
    if (!hosts || 1LL * *hosts * each > most) return unknown_text(source);
    std::string lines;
    for (int host = 0; host < *hosts; ++host) {
        const auto line = unknown_word(fmt::format("$HOST{}", host + 1)) + '\n';
        for (int slot = 0; slot < each; ++slot) lines += line;
    }
    return lines;
}

void set_slurm_variables(const BatchJob& job, ShellVariables& variables) {
    LaunchLine line;
    line.defaults = job.flags;
    const auto set = [&](Names names, std::optional<int> value) {
        for (const auto name : names)
            variables.inherit(std::string(name),
                              value ? std::to_string(*value) : unknown_word(fmt::format("${}", name)));
    };
    set({"SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_NODELIST", "SLURM_NODELIST", "SLURM_JOB_NAME", "SLURM_SUBMIT_DIR",
         "SLURM_CPUS_ON_NODE"},
        {});
    set({"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"}, 0);
    set({"SLURM_NNODES", "SLURM_JOB_NUM_NODES"}, job.nodes);
    set({"SLURM_NTASKS", "SLURM_NPROCS"}, job.ranks);
    if (job.nodes == 1) set({"SLURM_TASKS_PER_NODE"}, job.ranks_per_node);
    if (!job.gpus.empty()) set({"SLURM_GPUS_ON_NODE"}, count_of(job.gpus));
    for (const auto& [meaning, name] : {std::pair(Meaning::per_node, "SLURM_NTASKS_PER_NODE"),
                                        {Meaning::cpus_per_rank, "SLURM_CPUS_PER_TASK"},
                                        {Meaning::cpus_per_gpu, "SLURM_CPUS_PER_GPU"},
                                        {Meaning::gpus, "SLURM_GPUS"},
                                        {Meaning::gpus_per_node, "SLURM_GPUS_PER_NODE"},
                                        {Meaning::gpus_per_rank, "SLURM_GPUS_PER_TASK"}}) {
        const auto* flag = line.find(meaning);
        variables.inherit(name, flag == nullptr                  ? std::nullopt
                                : flag->value.unexpanded.empty() ? std::optional(flag->value.text)
                                                                 : unknown_word(flag->value.unexpanded));
    }
}

}  // namespace

std::vector<DeviceId> BatchJob::leaves(const Node& node) const {
    return concatenated(gpus, [&](DeviceId gpu) { return node.leaves(gpu); });
}

Variables BatchJob::mask(const Node& node, const Environment& environment) const {
    if (gpus.empty()) return {};
    const auto all = numbered_gpus(node, environment);
    return mask_of(node, environment, joined(gpus, ",", [&](DeviceId gpu) { return index_of(all, gpu); }));
}

BatchJob batch_job(const Node& node, const Environment& environment, std::string_view script,
                   const std::vector<Flag>& options) {
    BatchJob job;
    auto flux = obeyed(script, "#flux:", job);
    if (flux.empty()) flux = obeyed(script, "#FLUX:", job);
    const auto pbs = obeyed(script, "#PBS", job);
    if (const auto slurm = obeyed(script, "#SBATCH", job); !slurm.empty() || !options.empty()) {
        job.scheduler = BatchSystem::slurm;
        job.flags = directive_flags(dialect_named("slurm"), slurm);
        append(job.flags, options);
        hold_slurm_job(node, environment, job);
    } else if (!pbs.empty()) {
        job.scheduler = BatchSystem::pbs;
        hold_pbs_job(node, environment, pbs, job);
    } else if (!flux.empty()) {
        job.scheduler = BatchSystem::flux;
        LaunchLine line;
        line.defaults = directive_flags(dialect_named("flux"), flux);
        job.nodes = line.written_count(Meaning::nodes);
        job.flags = filtered(line.defaults, [](const Flag& flag) {
            return flag.meaning == Meaning::unknown || flag.meaning == Meaning::setting;
        });
        if (job.nodes) job.flags.push_back(count_flag(Meaning::nodes, "--nodes", *job.nodes));
    } else {
        job.unread_directives = first_directive_prefix(script);
    }
    return job;
}

void set_job_variables(const Node& node, const Environment& environment, const BatchJob& job,
                       ShellVariables& variables) {
    for (const auto& [name, value] : job.mask(node, environment)) variables.inherit(name, value);
    if (job.scheduler == BatchSystem::slurm) set_slurm_variables(job, variables);
    if (job.scheduler != BatchSystem::pbs) return;
    for (const std::string name : {"PBS_JOBID", "PBS_O_WORKDIR"}) variables.inherit(name, unknown_word("$" + name));
    const auto path = unknown_word("$(dirname $PBS_NODEFILE)") + "/nodefile";
    variables.inherit("PBS_NODEFILE", path);
    variables.write_file(path, host_lines(job.nodes, job.ranks_per_node.value_or(1), "$(cat $PBS_NODEFILE)"));
}

std::optional<std::string> job_answer(const Node& node, const BatchJob& job, std::span<const Word> words) {
    if (words.size() > 8) return std::nullopt;
    std::string line;
    for (const auto& word : words) line += word.text + ' ';
    const auto has = [&](std::string_view text) { return has_text(line, text); };
    if (line.starts_with("scontrol show hostname") && (words.size() == 3 || has("NODELIST")))
        return host_lines(job.nodes, 1, line);
    if (job.nodes && (line == "flux getattr size " || (line.starts_with("flux resource list") && has("{nnodes} "))))
        return fmt::format("{}\n", *job.nodes);
    if (line.starts_with("nvidia-smi ") && (has(" -L ") || has(" --list-gpus ") ||
                                            (has("--query-gpu") && has("noheader") && !has("count") && !has(" -i"))))
        return host_lines(count_of(job.gpus.empty() ? numbered_gpus(node, {}) : job.gpus), 1, line);
    return std::nullopt;
}

}  // namespace tilebind
