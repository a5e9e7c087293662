#include "predict/pinning_tools.hpp"

#include "base/text.hpp"
#include "node/locality.hpp"
#include "node/site.hpp"
#include "probe/models.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Sites publish scripts that choose the GPU, and job scripts call them by name.
std::string kind_of_script(const Node& node, std::string_view name) {
    if (const auto own = site_value(node.site, site_key::script, name); !own.empty()) return std::string(own);
    if (!name.ends_with(".sh")) return "";
    return std::string(
        site_value(site_that_states(fmt::format("{}{}", site_key::script, name)), site_key::script, name));
}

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

bool is_site_script(const Node& node, std::string_view name) { return !kind_of_script(node, name).empty(); }

bool run_site_script(const Node& node, std::string_view name, StartingRank& rank, LineLayout& layout) {
    const auto kind = kind_of_script(node, name);
    if (kind.empty()) return false;
    if (site_value(node.site, site_key::script, name).empty())
        layout.note(fmt::format("{} is taken to be another site's script of that name", name));
    const auto tiles = node.working_leaves();
    if (tiles.empty()) return true;
    const int cards = tiles.back().card + 1;
    const auto tile = tiles[rank.local % tiles.size()];
    const int card = kind == "cards-reversed" ? cards - 1 - rank.local % cards : rank.local % cards;
    const auto entry = kind == "tiles" ? fmt::format("{}.{}", tile.card, std::max(tile.part, 0)) : std::to_string(card);
    // They are written for the site's default.
    auto& environment = rank.environment;
    if (!chosen_hierarchy(environment)) environment.set(variable::hierarchy, "COMPOSITE");
    environment = environment.with(mask_of(node, environment, entry));
    return true;
}

}  // namespace tilebind
