// The binding options of PALS and Slurm.
#include "simulators/binding_lists.hpp"

#include <climits>

#include "base/text.hpp"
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
    const auto rest = bare_binding(text);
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

/// Slurm reads a GPU entry as C does, though its manual calls a mask hexadecimal.
int slurm_gpu_number(const std::string& entry, bool is_mask, std::vector<std::string>& notes) {
    const auto number = leading_number(entry, 0);
    if (entry.find_first_not_of("0123456789abcdefx") != std::string::npos || (!is_mask && !number) || number > INT_MAX)
        refuse("--gpu-bind has the entry {}, which is no number; write entries such as 2 or 0xc", shown(entry));
    const bool as_it_looks = entry.starts_with("0x") || number == whole_number(entry, is_mask ? 16 : 10);
    if (!as_it_looks && notes.size() < 4)
        notes.push_back(fmt::format(
            "Slurm reads the GPU entry {} as {:#x}, whatever its manual says; start a hexadecimal one with 0x",
            shown(entry), number.value_or(0)));
    return static_cast<int>(number.value_or(0));
}

}  // namespace

std::vector<Bitmap> typed_sets(std::string_view text, const std::string& what, const Bitmap& present) {
    const auto* option = what == "mem" ? "--mem-bind" : "--cpu-bind";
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

std::vector<CpuSet> cpus_by_depth(const Node& node, int ranks, int depth) {
    const auto cpus = node.allowed_cpus.members();
    if (depth < 1 || static_cast<long long>(ranks) * depth > count_of(cpus))
        refuse("--depth {} for {} does not fit in this node's {}; lower one of them", depth, counted(ranks, "rank"),
               counted(cpus.size(), "CPU"));
    std::vector<CpuSet> sets(ranks);
    for (int i = 0; i < ranks * depth; ++i) sets[i / depth].insert(cpus[i]);
    return sets;
}

std::vector<std::string> typed_gpus(std::string_view text, std::vector<std::string>& notes) {
    auto list = read_typed_list(text, "--gpu-bind", {"list", "map_gpu", "mask_gpu"});
    for (auto& entry : list.entries) {
        if (list.form == "map_gpu") entry = std::to_string(slurm_gpu_number(entry, false, notes));
        if (list.form == "mask_gpu") {
            const auto bits = static_cast<unsigned long>(slurm_gpu_number(entry, true, notes));
            // Slurm gives the first GPU to a task whose mask is empty.
            entry = Bitmap::from_words({std::max(bits, 1UL)}).list();
        }
        if (entry.find_first_not_of("0123456789.,-") != std::string::npos || entry.starts_with('-'))
            refuse("--gpu-bind has the entry {}, which is no device number; write entries such as 2, 2.1 or 0,1",
                   shown(entry));
        entry = intended_list(entry);
    }
    return std::move(list.entries);
}

}  // namespace tilebind
