#include "predict/pinning_tools.hpp"

#include "base/text.hpp"
#include "node/locality.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Sites publish these scripts, and job scripts call them by name.
struct GpuScript {
    std::string_view name;
    bool by_tile;  // It writes CARD.TILE.
    bool reversed;
};

constexpr auto gpu_scripts = std::to_array<GpuScript>({{"gpu_tile_compact.sh", true, false},
                                                       {"gpu_dev_compact.sh", false, false},
                                                       {"set_affinity_gpu_polaris.sh", false, true}});

void apply_pin(const Node& node, const std::string& flag, const Word& value, StartingRank& rank, LineLayout& layout) {
    const bool of_memory =
        is_among(flag, {"-m", "--membind", "-p", "--preferred", "-P", "--preferred-many", "-i", "--interleave"});
    const bool by_memory = is_among(flag, {"-N", "--cpunodebind"});
    if (value.text == "all" || (!of_memory && !by_memory && !is_among(flag, {"mask", "-c", "-C", "--physcpubind"})))
        return;
    // Also such forms as "+0-3", "!1" and "0-7:2".
    if (!value.unexpanded.empty() || value.text.find_first_of("+!:") != std::string::npos) {
        const auto why = fmt::format("the binding to {} is not predicted", shown(value.text));
        if (of_memory) return layout.leave_open("memory", why);
        rank.cpus = {};
        return layout.note(why);
    }
    if (of_memory)
        rank.memory = Bitmap::parse(value.text, "numactl's nodes");
    else if (by_memory)
        rank.cpus = cpus_of_memories(node, Bitmap::parse(value.text, "numactl's nodes"));
    else
        rank.cpus = (flag == "mask" ? CpuSet::parse_mask(value.text, "taskset's mask") : CpuSet::parse(value.text)) &
                    node.cpus();
}

}  // namespace

void run_pinning_tool(const Node& node, std::span<const Word> words, StartingRank& rank, LineLayout& layout) {
    if (base_name(words[0]) == "taskset") {
        const auto is_list = [](const Word& word) { return word.text.starts_with('-') && holds(word.text, 'c'); };
        return apply_pin(node, std::ranges::any_of(words, is_list) ? "-c" : "mask", words.back(), rank, layout);
    }
    for (std::size_t at = 1; at < words.size(); ++at) {
        auto value = words[at];
        const bool is_long = value.text.starts_with("--");
        const auto flag = value.text.substr(0, is_long ? value.text.find('=') : 2);
        value.text.erase(0, flag.size() + (is_long ? 1 : 0));
        if (value.text.empty() && at + 1 < words.size() && !words[at + 1].text.starts_with('-')) value = words[++at];
        apply_pin(node, flag, value, rank, layout);
    }
}

bool is_site_script(std::string_view name) {
    return std::ranges::any_of(gpu_scripts, [&](auto& one) { return one.name == name; });
}

bool run_site_script(const Node& node, std::string_view name, StartingRank& rank, LineLayout& layout) {
    const auto* script = first_where(gpu_scripts, [&](auto& one) { return one.name == name; });
    if (script == nullptr) return false;
    layout.note(fmt::format("{} is taken to be ALCF's script of that name", name));
    const auto tiles = node.working_leaves();
    if (tiles.empty()) return true;
    const int cards = tiles.back().card + 1;
    const auto tile = tiles[rank.local % tiles.size()];
    const auto entry = script->by_tile
                           ? fmt::format("{}.{}", tile.card, std::max(tile.part, 0))
                           : std::to_string(script->reversed ? cards - 1 - rank.local % cards : rank.local % cards);
    // They are written for the site's default.
    auto& environment = rank.environment;
    if (!chosen_hierarchy(environment)) environment.set(variable::hierarchy, "COMPOSITE");
    environment = environment.with(mask_of(node, environment, entry));
    return true;
}

}  // namespace tilebind
