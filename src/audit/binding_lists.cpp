// The binding options of PALS and Slurm, as placements.
#include "base/text.hpp"
#include "tilebind/audit.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

struct TypedList {
    std::string form;
    std::vector<std::string> entries;
};

/// PALS separates ranks by colons. Slurm's forms, which have an underscore, use commas and repeat with "*N".
TypedList read_typed_list(std::string_view text, std::string_view option, const std::vector<std::string_view>& forms) {
    auto rest = lower(without(text, " \t\r\n"));
    for (const std::string_view chatter : {"verbose,", "quiet,", "v,", "q,", "prefer,"})
        if (rest.starts_with(chatter)) rest.erase(0, chatter.size());
    const auto colon = rest.find(':');
    TypedList list{rest.substr(0, colon), {}};
    if (colon == std::string::npos || colon + 1 == rest.size() || !holds(forms, list.form))
        refuse("{} {} is no list that can be judged; start it with {}: and give each rank's entry", option, shown(text),
               fmt::join(forms, ": or "));
    const bool slurm = holds(list.form, '_');
    for (const auto entry : split(std::string_view(rest).substr(colon + 1), slurm ? ',' : ':')) {
        const auto star = slurm ? entry.find('*') : std::string_view::npos;
        const int times = star == std::string_view::npos
                              ? 1
                              : number_in(entry.substr(star + 1), 1, limits::ranks_per_node, "a repeat count");
        if (entry.substr(0, star).empty())
            refuse("{} {} has an empty entry; remove the extra separator", option, shown(text));
        if (count_of(list.entries) + times > limits::ranks_per_node)
            refuse("{} {} has more entries than the limit of {} ranks on a node", option, shown(text),
                   limits::ranks_per_node);
        list.entries.insert(list.entries.end(), times, std::string(entry.substr(0, star)));
    }
    return list;
}

/// Slurm's maps take one number, decimal or hexadecimal.
int mapped_number(std::string_view entry, std::string_view option) {
    const auto number = entry.starts_with("0x") ? whole_number(entry.substr(2), 16) : whole_number(entry);
    if (!number || *number >= limits::cpus)
        refuse("{}: a map takes one number below {} for each rank, not {}; use a mask for several", option,
               limits::cpus, shown(entry));
    return *number;
}

/// CPUs or NUMA nodes: `what` is "cpu" or "mem".
std::vector<Bitmap> typed_sets(std::string_view text, const std::string& what, const Bitmap& present) {
    const auto option = "--" + what + "-bind";
    const auto map = "map_" + what;
    const auto mask = "mask_" + what;
    const auto list = read_typed_list(text, option, {"list", "mask", map, mask});
    std::vector<Bitmap> sets;
    for (const auto& entry : list.entries) {
        auto& set = sets.emplace_back();
        if (list.form == "list") set = Bitmap::parse(entry, option);
        if (list.form == map) set.insert(mapped_number(entry, option));
        if (list.form.starts_with("mask")) set = Bitmap::parse_mask(entry, option);
        if (set.empty() || !present.contains(set))
            refuse("{} has the entry {}, which this node lacks; it has {}", option, shown(entry), present.list());
    }
    return sets;
}

/// PALS deals out the allowed CPUs in the order of their numbers.
std::vector<CpuSet> cpus_by_depth(const Node& node, int ranks, int depth) {
    const auto cpus = node.allowed_cpus.members();
    if (depth < 1 || static_cast<long long>(ranks) * depth > count_of(cpus))
        refuse("--depth {} for {} does not fit in this node's {}; lower one of them", depth, counted(ranks, "rank"),
               counted(cpus.size(), "CPU"));
    std::vector<CpuSet> sets(ranks);
    for (int i = 0; i < ranks * depth; ++i) sets[i / depth].insert(cpus[i]);
    return sets;
}

/// Each entry becomes the mask that the launcher would export, and the view says what that shows.
std::vector<Placement> typed_gpus(const Node& node, Environment environment, std::string_view text) {
    const auto list = read_typed_list(text, "--gpu-bind", {"list", "map_gpu", "mask_gpu"});
    const auto leaves = node.working_leaves();
    if (leaves.empty()) refuse("--gpu-bind {} needs a node with GPUs; name one with --node", shown(text));
    if (holds(text, '.') && !chosen_hierarchy(environment)) environment.set(variable::hierarchy, "COMPOSITE");
    environment.set(variable::cuda_order, "PCI_BUS_ID");
    const auto vendor = node.card(leaves.front()).vendor;
    std::vector<Placement> placements;
    for (auto entry : list.entries) {
        if (list.form == "map_gpu") entry = std::to_string(mapped_number(entry, "--gpu-bind"));
        if (list.form == "mask_gpu") entry = Bitmap::parse_mask(entry, "--gpu-bind").list();
        if (entry.empty() || entry.find_first_not_of("0123456789.,-") != std::string::npos || entry.starts_with('-'))
            refuse("--gpu-bind has the entry {}, which is no device number; write entries such as 2, 2.1 or 0,1",
                   shown(entry));
        environment.set(variable::mask_by_vendor.at(static_cast<std::size_t>(vendor)), intended_list(entry));
        auto& placement = placements.emplace_back(placement_under(node, environment));
        // Whoever types several devices for a rank means it to use them.
        if (placement.visible)
            std::erase_if(*placement.visible, [&](DeviceId leaf) { return node.card(leaf).vendor != vendor; });
        placement.assigned = placement.visible.value_or(std::vector<DeviceId>{});
    }
    return placements;
}

}  // namespace

std::vector<Placement> placements_of(const Node& node, const Environment& environment, const BindingLists& lists) {
    const auto cpu_form = lower(trim(lists.cpu_bind.value_or("depth")));
    const bool by_depth = cpu_form == "depth" || cpu_form.ends_with(",depth");
    if (lists.cpu_bind && by_depth && !lists.depth) refuse("--cpu-bind depth needs --depth N");
    auto cpus = by_depth ? std::vector<CpuSet>{} : typed_sets(*lists.cpu_bind, "cpu", node.cpus());
    const bool memory_listed = lists.mem_bind && holds(*lists.mem_bind, ':');
    const auto memory = memory_listed ? typed_sets(*lists.mem_bind, "mem", node.allowed_memory) : std::vector<Bitmap>{};
    const auto gpus = lists.gpu_bind ? typed_gpus(node, environment, *lists.gpu_bind) : std::vector<Placement>{};
    const int ranks = lists.ranks.value_or(std::max(count_of(cpus), count_of(gpus)));
    if (ranks < 1 || ranks > limits::ranks_per_node)
        refuse("no list says how many ranks the node has; pass -n with a number from 1 to {}", limits::ranks_per_node);
    if (by_depth && lists.depth) cpus = cpus_by_depth(node, ranks, *lists.depth);

    // Launchers start a list over when it runs out.
    std::vector<Placement> placements(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
        if (!gpus.empty()) placements[rank] = gpus[rank % gpus.size()];
        if (!cpus.empty()) placements[rank].cpus = cpus[rank % cpus.size()];
        if (!memory.empty()) placements[rank].bound_memory = memory[rank % memory.size()];
        placements[rank].rank = rank;
    }
    return placements;
}

}  // namespace tilebind
