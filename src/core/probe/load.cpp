#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"
#include "node/device_names.hpp"
#include "probe/cache.hpp"
#include "probe/cards.hpp"
#include "probe/file_kinds.hpp"
#include "probe/health.hpp"
#include "probe/kernel.hpp"
#include "probe/models.hpp"
#include "probe/nvidia_table.hpp"
#include "probe/sysfs.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace {

/// The job's grant is never cached.
Node machine_processors(const Environment& environment) {
    Node node = cached_machine_topology(environment);
    if (!node.is_this_machine) return node;
    node.name = host_name();
    node.allowed_cpus = node.cpus();
    if (!affinity_of(0).value_or(CpuSet{}).contains(node.allowed_cpus)) node.allowed_cpus &= cgroup_cpus();
    Bitmap present;
    for (const auto& memory : node.memories) present.insert(memory.id);
    const auto allowed = cgroup_memory();
    node.allowed_memory = allowed.empty() ? present : allowed & present;
    return node;
}

Node pvc_node(std::string_view shape, const Environment& environment) {
    constexpr int max_1550 = 0x0BD5;
    const auto counts = split(shape, 'x');
    if (counts.size() != 2) refuse("--node pvc:{} needs cards and tiles, as in pvc:6x2", printable(shape));
    const int cards = number_in(counts[0], 1, limits::cards, "the card count of --node pvc:CxT");
    const int tiles = number_in(counts[1], 1, std::min(limits::parts_per_card, limits::devices / cards),
                                "the tile count of --node pvc:CxT");
    Node node = machine_processors(environment);
    node.name = fmt::format("pvc:{}x{}", cards, tiles);
    node.is_model = true;
    node.cards.clear();
    node.nics.clear();
    node.links.clear();
    const auto sockets = node.sockets(node.cpus()).members();
    for (int index = 0; index < cards; ++index) {
        CpuSet local;
        for (const auto& core : node.cores)
            if (core.socket == sockets[index * count_of(sockets) / cards]) local |= core.cpus;
        const int bus = index + 1;
        auto card = make_card(Vendor::intel, pci_address(bus >> 8, bus & 255, 0, 0), max_1550, local);
        card.model = "Intel Data Center GPU Max";
        set_parts(card, tiles);
        node.cards.push_back(std::move(card));
    }
    return node;
}

Node node_from_file(const std::string& path) {
    const auto content = read_file(path);
    if (!content && errno == EFBIG)
        refuse("--node {} is larger than the limit of {} MiB; give one node's snapshot or hwloc XML", shown(path),
               limits::file_bytes >> 20);
    if (!content)
        refuse("--node {}: {}; give a snapshot, an hwloc XML file, pvc:CxT or one of {}", shown(path),
               system_message(errno), fmt::join(model_names(), ", "));
    std::string_view text = *content;
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    if (is_nvidia_table(trim(text))) return from_nvidia_table(text, shown(path));
    if (const auto kind = other_kind_of_file(trim(text)))
        refuse("--node {} is {}. A node comes from `tilebind snapshot` or `lstopo node.xml`", shown(path), *kind);
    if (holds(text.substr(0, 4), '\0')) refuse("--node {} is binary or UTF-16 text; save it as UTF-8", shown(path));
    text = trim(text);
    if (text.starts_with('<')) return from_hwloc_xml(text, shown(path));
    if (text.starts_with('{')) return from_snapshot(text, shown(path));
    refuse("--node {} {}; make one with `tilebind snapshot` or `lstopo node.xml`", shown(path),
           text.empty() ? "is empty" : "is neither a snapshot nor hwloc XML, nor the table of `nvidia-smi topo -m`");
}

}  // namespace

Node discover(const Environment& environment) {
    Node node = machine_processors(environment);
    const auto root = environment.get("HWLOC_FSROOT");
    if (node.is_this_machine || root) read_kernel_drivers(node, std::string(root.value_or("")));
    return node;
}

Node load_node(std::string_view source, const Environment& environment) {
    if (source.empty()) source = environment.get("TILEBIND_NODE").value_or("");
    if (source.empty()) return discover(environment);
    const auto name = lower(trim(source));
    if (name.starts_with("pvc:")) return pvc_node(std::string_view(name).substr(4), environment);
    if (auto model = model_named(name)) return std::move(*model);
    Node node = node_from_file(std::string(source));
    // Many machines are called localhost.
    node.from_other_host = node.name != host_name() || node.name.starts_with("localhost");
    return node;
}

Node inspect_node(std::string_view source, const Environment& environment) {
    Node node = load_node(source, environment);
    const auto root = environment.get("HWLOC_FSROOT");
    const bool discovered = source.empty() && environment.get("TILEBIND_NODE").value_or("").empty();
    if (discovered && (node.is_this_machine || root)) read_health(node, std::string(root.value_or("")));
    return node;
}

}  // namespace tilebind
