#include "simulators/slurm_step.hpp"

#include "base/text.hpp"
#include "node/site.hpp"
#include "script/expansion.hpp"
#include "simulators/binding_lists.hpp"

namespace tilebind {
namespace {

int release_of(const LaunchLine& line, LineLayout& layout) {
    const auto text = line.text(Meaning::release);
    if (!text) return slurm_release::newest;
    const auto parts = split(*text, '.');
    const auto year = parts.size() > 1 ? whole_number(parts[0]).value_or(0) : 0;
    const auto month = parts.size() > 1 && parts[1].size() == 2 ? whole_number(parts[1]).value_or(0) : 0;
    if (year < 1 || year > 99 || month < 1 || month > 12)
        refuse("--slurm cannot be {}; give a release as `srun --version` prints it, such as 24.11", shown(*text));
    const int known = std::clamp(100 * year + month, slurm_release::oldest, slurm_release::newest);
    if (known != 100 * year + month)
        layout.note(fmt::format("Slurm {} is predicted as {}.{:02}, the nearest release that tilebind knows",
                                printable(*text), known / 100, known % 100));
    return known;
}

std::optional<int> gpus_in_gres(const LaunchLine& line) {
    const auto gres = line.text(Meaning::gres).value_or("");
    if (gres == "none") return 0;
    for (const auto entry : split(gres, ','))
        if (entry == "gpu" || entry.starts_with("gpu:"))
            return whole_number(entry.substr(entry.rfind(':') + 1)).value_or(1);
    return std::nullopt;
}

std::optional<int> gpus_asked_of_node(const LaunchLine& line, const LineLayout& layout) {
    if (const auto count = line.has(Meaning::gpus_per_node) ? line.count(Meaning::gpus_per_node) : gpus_in_gres(line))
        return count;
    if (const auto each = line.count(Meaning::gpus_per_rank)) return *each * layout.ranks;
    if (const auto all = line.count(Meaning::gpus)) return (*all + layout.nodes - 1) / layout.nodes;
    if (const auto each = line.count(Meaning::per_gpu)) return (layout.ranks + *each - 1) / *each;
    return std::nullopt;
}

/// The names that the last flag of this letter or long name gives.
std::vector<std::string_view> queues_named(const LaunchLine& line, std::string_view letter, std::string_view name) {
    std::string_view value;
    for (const auto* flag : line.flags())
        if (flag->name == letter || (flag->name.size() > 3 && name.starts_with(flag->name))) value = flag->value.text;
    return split(value, ',');
}

bool matches_any(std::string_view patterns, std::string_view queue) {
    return std::ranges::any_of(split_nonempty(patterns, ' '), [&](std::string_view pattern) {
        return matches_pattern(std::string(pattern), std::string(queue));
    });
}

bool has_exclusive_job(const SlurmStep& step) {
    const auto& line = step.line;
    if (!line.has_directives() && leading_number(step.environment.get("SLURM_JOB_CPUS_PER_NODE").value_or(""), 10) >=
                                      step.node.allowed_cpus.size())
        return true;
    // "--exclusive=user" shares the node among that user's jobs.
    const auto is_exclusive = [](const Flag& flag) {
        return flag.meaning == Meaning::exclusive && flag.value.text.empty();
    };
    const bool makes_the_job = !step.environment.has("SLURM_JOB_ID") && !line.has_directives();
    return std::ranges::any_of(line.defaults, is_exclusive) || std::ranges::any_of(line.overrides, is_exclusive) ||
           (makes_the_job && std::ranges::any_of(line.parts[0].flags, is_exclusive));
}

/// --ntasks-per-gpu counts the job's GPUs, whatever -n says, and fills one node before it takes the next.
bool may_start_more_tasks(const SlurmStep& step, const LineLayout& layout) {
    const auto& line = step.line;
    const bool is_open = !line.has(Meaning::gpus) && !line.has(Meaning::gpus_per_node) && !gpus_in_gres(line) &&
                         (layout.nodes > 1 || step.environment.has("SLURM_JOB_ID"));
    return line.count(Meaning::per_gpu).value_or(0) * (is_open ? step.gpus_of_node : count_of(step.gpus)) >
           layout.ranks;
}

void tell_tasks(const SlurmStep& step, LineLayout& layout) {
    layout.sign_all("SLURM_CPU_BIND_TYPE", "mask_cpu:");
    layout.sign_all("SLURM_CPU_BIND_LIST", joined(layout.cpus, ",", &CpuSet::mask));
    layout.sign_all("SLURM_GTIDS", "");
    layout.sign_all("SLURM_GPUS_ON_NODE", std::to_string(step.gpus.size()));
    if (!step.gpu_bind.empty()) layout.sign_all("SLURMD_TRES_BIND", "gres/gpu:" + step.gpu_bind);
}

void note_wide_ranks(const SlurmStep& step, LineLayout& layout) {
    const auto is_slingshot = [](const Nic& nic) { return nic.fabric == Fabric::slingshot; };
    if (std::ranges::count_if(step.node.nics, is_slingshot) < 2 || step.environment.has("MPICH_OFI_NIC_POLICY")) return;
    // A node's only task is usually a launcher of workers that use no MPI.
    if (layout.ranks == 1) return;
    const auto numa = domains(step.node, Level::numa);
    for (const auto& cpus : layout.cpus)
        if (cpus != step.node.allowed_cpus &&
            std::ranges::none_of(numa, [&](const CpuSet& one) { return one.contains(cpus & step.node.allowed_cpus); }))
            return layout.notes.push_back(fmt::format(
                "CPUs {} span NUMA nodes, which stops Cray MPICH where a site sets its NIC policy to NUMA; set "
                "MPICH_OFI_NIC_POLICY=GPU, or launch with `tilebind run`",
                cpus.list()));
}

}  // namespace

bool site_gives_whole_nodes(const Node& node, const LaunchLine& line) {
    const auto whole = site_value(node.site, site_key::whole_nodes);
    const auto shared = site_value(node.site, site_key::shared_nodes);
    const auto partitions = queues_named(line, "-p", "--partition");
    auto queues = queues_named(line, "-q", "--qos");
    append(queues, partitions);
    if (std::ranges::any_of(queues, [&](auto queue) { return matches_any(shared, queue); })) return false;
    // Of several partitions, the job may get any.
    return whole == "*" ||
           (!partitions.empty() && std::ranges::all_of(partitions, [&](auto one) { return matches_any(whole, one); }));
}

SlurmStep::SlurmStep(const Node& machine, const Environment& variables, const LaunchLine& launch, LineLayout& layout)
    : node(machine),
      environment(variables),
      line(launch),
      release(release_of(line, layout)),
      cpu_bind(bare_binding(line.text(Meaning::cpu_bind).value_or(""))),
      gpu_bind(bare_binding(line.text(Meaning::gpu_bind).value_or(""))),
      gpus(numbered_gpus(node, environment)),
      gpus_of_node(count_of(gpus)) {
    // The job around the audit shows what it holds.
    const bool is_in_job = !line.has_directives() && environment.has("SLURM_JOB_CPUS_PER_NODE");
    layout.holds_whole_nodes = has_exclusive_job(*this) || (!is_in_job && site_gives_whole_nodes(node, line));
    // Flags without a line say nothing of their job, and a list of CPUs works only on a whole node.
    is_exclusive = has_exclusive_job(*this) || line.is_typed || holds(cpu_bind, ':');
    holds_whole_nodes = is_exclusive || layout.holds_whole_nodes;
    const auto count = gpus_asked_of_node(line, layout);
    if (count > gpus_of_node)
        refuse("the step asks for {} on a node, which has {}; ask for fewer, or name the job's node with --node",
               counted(count.value_or(0), "GPU"), gpus_of_node);
    counts_gpus = count.has_value();
    gpus.resize(count.value_or(gpus_of_node));
    if (const auto each = line.count(Meaning::gpus_per_rank); each > 0 && gpu_bind.empty())
        gpu_bind = fmt::format("per_task:{}", each.value_or(0));
    if (const auto each = line.count(Meaning::per_gpu); each && gpu_bind.empty())
        gpu_bind = fmt::format("single:{}", *each);
}

bool SlurmStep::binds_gpus_by_cpus() const {
    return gpu_bind == "closest" || gpu_bind.starts_with("single:") ||
           (gpu_bind.starts_with("per_task:") && release >= slurm_release::nearest_gpus_per_task);
}

void lay_out_slurm(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    if (line.parts.size() > 1) refuse("a heterogeneous srun is not predicted; launch it with `tilebind report`");
    const SlurmStep step(node, environment, line, layout);
    if (!step.is_exclusive && count_of(step.gpus) < step.gpus_of_node)
        for (const auto gpu : step.gpus)
            for (const auto leaf : node.leaves(gpu)) layout.job_gpus.push_back(leaf);
    if (!node.lacks_cpus) place_slurm_cpus(step, layout);
    place_slurm_gpus(step, layout);
    if (!step.is_exclusive && !layout.job_gpus.empty())
        layout.assume(
            "Slurm is taken to grant the node's first GPUs, with the cores beside them; a shared node may have others "
            "free");
    if (may_start_more_tasks(step, layout)) {
        layout.note(
            "with --ntasks-per-gpu Slurm may start tasks for all of a node's GPUs, so nothing is predicted; give it "
            "GPUs and tasks that agree");
        layout.cpus.clear();
        layout.gpus_known = false;
    }
    const auto memory = bare_binding(line.text(Meaning::mem_bind).value_or(""));
    if (holds(memory, ':')) layout.memory = cycled(typed_sets(memory, "mem", node.allowed_memory), layout.ranks);
    note_wide_ranks(step, layout);
    if (layout.ranks <= most_predicted_ranks) tell_tasks(step, layout);
}

}  // namespace tilebind
