// Where `flux run` puts tasks.
#include "base/text.hpp"
#include "launchers/schedulers.hpp"
#include "node/site.hpp"
#include "simulators/dialects.hpp"
#include "simulators/mpibind.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// The entries of "map:0-3;4-7".
std::vector<Bitmap> flux_map(std::string_view setting, const Bitmap& present, std::string_view name) {
    std::vector<Bitmap> sets;
    for (const auto entry : split_nonempty(setting.substr(4), ';')) {
        sets.push_back(entry.starts_with("0x") ? Bitmap::parse_mask(entry, name) : Bitmap::parse(entry, name));
        if (sets.back().empty() || !present.contains(sets.back()))
            refuse("{} has the entry {}, which this node lacks; it has {}", name, shown(entry), present.list());
    }
    return sets;
}

bool counts_by_node(const LaunchLine& line) {
    // The audit's own --ppn and --ranks only say how many tasks a node gets.
    const auto& flags = line.parts[0].flags;
    return std::ranges::any_of(flags, [](const Flag& flag) {
        return flag.meaning == Meaning::per_node || flag.meaning == Meaning::gpus_per_node;
    });
}

bool holds_whole_nodes(const LaunchLine& line) {
    return line.has(Meaning::exclusive) || counts_by_node(line) ||
           (line.has(Meaning::nodes) && !line.has(Meaning::ranks));
}

void require_flux_takes(const LaunchLine& line) {
    if (line.is_typed) return;
    if ((counts_by_node(line) || line.has(Meaning::exclusive)) && !line.has(Meaning::nodes) &&
        !line.has(Meaning::other_launch))
        refuse("Flux refuses --tasks-per-node, --gpus-per-node and --exclusive without a number of nodes; add -N");
    const auto& flags = line.parts[0].flags;
    for (const auto& flag : flags)
        if (counts_by_node(line) && (flag.meaning == Meaning::ranks || flag.meaning == Meaning::cpus_per_rank ||
                                     flag.meaning == Meaning::gpus_per_rank))
            refuse("Flux refuses {} beside --tasks-per-node or --gpus-per-node; count by task or by node, not both",
                   printable(flag.name));
}

/// Without the words that only make Flux print.
std::string cpu_affinity_of(const LaunchLine& line) {
    auto setting = line.text(Meaning::cpu_bind).value_or("on");
    if (has_text(setting, "dry-run")) return "off";
    if (setting.starts_with("verbose"))
        setting.erase(0, setting.find(',') == std::string::npos ? setting.size() : setting.find(',') + 1);
    return setting;
}

void bind_flux_cpus(const Node& node, const LaunchLine& line, LineLayout& layout) {
    const auto cores = domains(node, Level::core);
    const int asked = counts_by_node(line) ? 0 : line.count(Meaning::cpus_per_rank).value_or(1);
    if (asked * layout.ranks > count_of(cores))
        refuse("{} of {} do not fit in this node's {}; lower one of them", counted(layout.ranks, "task"),
               counted(asked, "core"), cores.size());
    const int held = holds_whole_nodes(line) ? count_of(cores) : asked * layout.ranks;
    const auto setting = cpu_affinity_of(line);
    if (setting.starts_with("map:")) {
        layout.cpus = cycled(flux_map(setting, node.cpus(), "cpu-affinity"), layout.ranks);
    } else if (setting == "per-task") {
        const auto first = [&](int rank) { return rank * held / layout.ranks; };
        for (int rank = 0; rank < layout.ranks; ++rank)
            layout.cpus.push_back(run_of(cores, first(rank), std::max(1, first(rank + 1) - first(rank))));
    } else if (!is_among(setting, {"", "on", "off", "1"})) {
        layout.note_unpredicted("cpu-affinity=" + setting);
    } else {
        layout.cpus.assign(layout.ranks, setting == "off" ? node.allowed_cpus : run_of(cores, 0, held));
    }
    layout.sign_all(launcher_answer::cores, setting == "off" ? fmt::format("0-{}", held - 1) : "");
}

void bind_flux_gpus(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    const auto gpus = numbered_gpus(node, environment);
    const int asked =
        line.count(Meaning::gpus_per_node).value_or(line.count(Meaning::gpus_per_rank).value_or(0) * layout.ranks);
    if (asked > count_of(gpus))
        refuse("the job asks for {} on a node, which has {}; ask for fewer, or name the job's node with --node",
               counted(asked, "GPU"), gpus.size());
    const auto setting = line.text(Meaning::gpu_bind).value_or("on");
    if (gpus.empty() || setting == "off") return;
    if (!is_among(setting, {"", "on", "1", "per-task"}) && !setting.starts_with("map:")) {
        layout.gpus_known = false;
        return layout.note_unpredicted("gpu-affinity=" + setting);
    }
    if (node.card(gpus[0]).vendor == Vendor::intel) {
        layout.notes.emplace_back("Flux hands out GPUs by CUDA_VISIBLE_DEVICES alone, which Intel's driver ignores");
        return;
    }
    const int held = holds_whole_nodes(line) ? count_of(gpus) : asked;
    const int each = held / layout.ranks;
    for (const auto gpu : std::span(gpus).first(held < count_of(gpus) ? held : 0))
        for (const auto leaf : node.leaves(gpu)) layout.job_gpus.push_back(leaf);
    const auto listed =
        setting.starts_with("map:")
            ? cycled(flux_map(setting, Bitmap::parse(number_run(0, count_of(gpus))), "gpu-affinity"), layout.ranks)
            : std::vector<Bitmap>{};
    layout.gpus_meant = !listed.empty() || setting == "per-task";
    for (int rank = 0; rank < layout.ranks; ++rank) {
        auto entries = layout.gpus_meant ? number_run(rank * each, each) : number_run(0, held);
        if (!listed.empty()) entries = fmt::format("{}", fmt::join(listed[rank].members(), ","));
        layout.masks.push_back({{variable::cuda_mask, entries.empty() && !layout.gpus_meant ? "-1" : entries},
                                {variable::cuda_order, "PCI_BUS_ID"}});
    }
}

/// A site may load that plugin for every job, and it takes the place of Flux's own affinity.
std::string mpibind_options(const Node& node, const LaunchLine& line) {
    return line.text(Meaning::hint).value_or(site_value(node.site, site_key::mpibind) == "on" ? "on" : "off");
}

void lay_out_flux(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    require_flux_takes(line);
    layout.sign_all(launcher_answer::ranks, std::to_string(layout.ranks));
    layout.sign_all(launcher_answer::gpus_per_rank, std::to_string(line.count(Meaning::gpus_per_rank).value_or(0)));
    if (const auto options = mpibind_options(node, line); !holds(split(options, ','), "off")) {
        if (!line.has(Meaning::hint)) layout.assume("mpibind is on at this site, unless `-o mpibind=off`");
        layout.sign_all(launcher_answer::cores, "");
        // Its result for part of a node depends on which cores the scheduler grants.
        layout.gpus_known = holds_whole_nodes(line) && lay_out_mpibind(node, environment, options, layout);
        if (!layout.gpus_known)
            layout.note("what mpibind does here is not predicted; `tilebind report` shows it in a real launch");
        return;
    }
    bind_flux_cpus(node, line, layout);
    bind_flux_gpus(node, environment, line, layout);
    if (!holds_whole_nodes(line)) layout.assume("Flux is taken to grant the first cores and GPUs of an empty node");
}

}  // namespace

const Dialect flux_dialect{.name = "flux",
                           .title = "Flux",
                           .launcher = &flux_launcher,
                           .commands = {"flux"},
                           .subcommands = {"run", "submit"},
                           .syntax = &flux_syntax,
                           .allocates = Level::core,
                           .place = lay_out_flux};

}  // namespace tilebind
