// HPE's PALS: its flags, and where it puts ranks by its manual and ALCF's guides.
#include "base/text.hpp"
#include "simulators/binding_lists.hpp"
#include "simulators/dialects.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

void bind_pals_cpus(const Node& node, const LaunchLine& line, LineLayout& layout) {
    const auto depth = line.count(Meaning::depth);
    const auto binding = bare_binding(line.text(Meaning::cpu_bind).value_or(depth || !line.is_typed ? "depth" : ""));
    const auto level = level_named(binding);
    if (!line.is_typed && !depth && !line.has(Meaning::cpu_bind))
        layout.assume("without --cpu-bind, PALS is taken to give each rank one CPU, in order");
    if (binding == "none") {
        layout.cpus.assign(layout.ranks, node.allowed_cpus);
    } else if (binding == "depth" || (level == Level::thread && depth.value_or(1) == 1)) {
        if (line.is_typed && !depth && !level) refuse("--cpu-bind depth needs --depth N");
        layout.cpus = cpus_by_depth(node, layout.ranks, depth.value_or(1));
    } else if (level == Level::core) {
        const auto cores = domains(node, Level::core);
        for (int rank = 0; rank < layout.ranks; ++rank)
            layout.cpus.push_back(run_of(cores, rank * depth.value_or(1), depth.value_or(1)));
    } else if (level > Level::core && layout.ranks <= count_of(domains(node, *level))) {
        layout.cpus = cycled(domains(node, *level), layout.ranks);
    } else if (level) {
        layout.notes.push_back(fmt::format(
            "--cpu-bind {} is not predicted with these counts; `tilebind report` shows it in a real launch", binding));
    } else if (!binding.empty()) {
        layout.cpus = cycled(typed_sets(binding, "cpu", node.cpus()), layout.ranks);
    }
}

void lay_out_pals(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    bind_pals_cpus(node, line, layout);
    const auto memory = bare_binding(line.text(Meaning::mem_bind).value_or(""));
    if (holds(memory, ':')) layout.memory = cycled(typed_sets(memory, "mem", node.allowed_memory), layout.ranks);
    const auto gpus = bare_binding(line.text(Meaning::gpu_bind).value_or("none"));
    if (gpus == "none") return;
    // One entry with a dot decides the hierarchy for all.
    auto under = environment;
    if (holds(gpus, '.') && !chosen_hierarchy(environment)) under.set(variable::hierarchy, "COMPOSITE");
    for (const auto& entries : cycled(typed_gpus(gpus, layout.notes), layout.ranks)) {
        auto& mask = layout.masks.emplace_back(mask_of(node, under, entries));
        if (const auto hierarchy = under.get(variable::hierarchy)) mask.emplace_back(variable::hierarchy, *hierarchy);
    }
    layout.gpus_meant = true;
    const auto& card = node.card(node.working_leaves().front());
    if (!line.is_typed && !holds(gpus, '.') && card.vendor == Vendor::intel && !card.parts.empty())
        layout.notes.emplace_back(
            "PALS is reported to reject a GPU list whose entries are not CARD.TILE, so this line may not start");
}

const Table<FlagRow> pals_flags{
    {Meaning::ranks, 1, {"n", "np"}},
    {Meaning::per_node, 1, {"ppn"}},
    {Meaning::hosts, 1, {"hosts", "hostlist"}},
    {Meaning::depth, 1, {"d", "depth"}},
    {Meaning::cpu_bind, 1, {"cpu-bind", "cpu_bind"}},
    {Meaning::gpu_bind, 1, {"gpu-bind"}},
    {Meaning::mem_bind, 1, {"mem-bind"}},
    {Meaning::other_launch, 1, {"configfile", "rankfile"}},
    {Meaning::variable, 2, {"env", "genv"}},
    {Meaning::unrelated,
     1,
     {"hostfile", "envlist", "genvlist", "wdir", "path", "umask", "pmi", "rlimits", "sym-links", "procinfo-file"}},
    {Meaning::unrelated,
     0,
     {"envall", "envnone", "genvall", "genvnone", "l", "label", "line-buffer", "transfer", "no-transfer", "no-vni",
      "single-node-vni", "abort-on-failure", "no-abort-on-failure", "v", "verbose"}},
};

const Table<SettingRow> pals_settings{
    {Meaning::ranks, {"PALS_NRANKS"}},      {Meaning::per_node, {"PALS_PPN"}},      {Meaning::depth, {"PALS_DEPTH"}},
    {Meaning::cpu_bind, {"PALS_CPU_BIND"}}, {Meaning::mem_bind, {"PALS_MEM_BIND"}},
};

std::vector<std::string> pals_opening_flags(const LaunchLine& line, const Opening& /*opening*/) {
    if (line.has_own(Meaning::cpu_bind)) return {};
    return {"--cpu-bind none"};
}

const FlagSyntax pals_syntax{.flags = pals_flags, .settings = pals_settings};

}  // namespace

const Dialect pals_dialect{.name = "pals",
                           .title = "PALS",
                           .launcher = &pals_launcher,
                           .is_mpiexec = true,
                           .syntax = &pals_syntax,
                           .place = lay_out_pals,
                           .opening_flags = pals_opening_flags};

}  // namespace tilebind
