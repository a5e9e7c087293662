// The node that the table describes. What the table cannot tell stays unknown, or is named in the node's caveat.
#include "probe/nvidia_table.hpp"

#include <map>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "probe/cards.hpp"

namespace tilebind {
namespace {

using TablePath = NvidiaTable::Path;

/// Linux numbers all cores' first threads before their second, so that a list reads "0-55,112-167". Returns the
/// distance between the two runs if every list is two equal ones as far apart, and else 0.
int thread_offset(const NvidiaTable& table) {
    int offset = 0;
    int highest_first = 0;
    for (const auto& gpu : table.gpus) {
        const auto cpus = gpu.cpus.members();
        if (cpus.empty()) continue;
        const int half = count_of(cpus) / 2;
        if (cpus.size() % 2 != 0 || cpus[half - 1] - cpus[0] != half - 1 || cpus.back() - cpus[half] != half - 1)
            return 0;
        const int apart = cpus[half] - cpus[0];
        if (apart == half || (offset != 0 && apart != offset)) return 0;
        offset = apart;
        highest_first = std::max(highest_first, cpus[half - 1]);
    }
    return highest_first < offset ? offset : 0;
}

/// Where the sockets' CPUs take turns, a list has no ranges, and nvidia-smi prints only as much as fits its column.
bool may_be_cut_short(const NvidiaTable::Row& gpu) {
    const auto cpus = gpu.cpus.members();
    const auto follows_another = [&](int cpu) { return cpu > 0 && gpu.cpus.contains(cpu - 1); };
    return cpus.size() >= 5 && cpus.size() <= 8 && std::ranges::none_of(cpus, follows_another);
}

/// Each NUMA node, or else each list of CPUs, stands for a socket: keeping a rank within one is right either way.
void add_table_cores(const NvidiaTable& table, int offset, Node& node) {
    std::vector<const NvidiaTable::Row*> rows;
    for (const auto& gpu : table.gpus)
        if (!gpu.cpus.empty()) rows.push_back(&gpu);
    if (rows.empty())
        refuse("line {}: no GPU has a CPU affinity, as happens in a job whose CPUs are all far from its GPUs",
               table.gpus.front().line);
    std::ranges::stable_sort(rows, [](auto* a, auto* b) { return a->cpus.first() < b->cpus.first(); });
    const bool numbered = std::ranges::all_of(rows, [](auto* row) { return row->numa.has_value(); });
    std::map<int, CpuSet> domains;
    for (const auto* row : rows) {
        const auto fresh = row->cpus - node.allowed_cpus;
        if (numbered && !(fresh | domains[*row->numa]).contains(row->cpus))
            refuse("line {}: NUMA node {} has CPUs that another line gives to another", row->line, *row->numa);
        if (!fresh.empty()) domains[numbered ? *row->numa : count_of(domains)] |= fresh;
        node.allowed_cpus |= fresh;
    }
    int socket = 0;
    for (const auto& [numa, cpus] : domains) {
        for (const int cpu : cpus.members()) {
            if (offset > 0 && cpu >= offset) break;
            auto& core = node.cores.emplace_back(Core{{}, socket, socket});
            core.cpus.insert(cpu);
            if (offset > 0) core.cpus.insert(cpu + offset);
        }
        ++socket;
        if (!numbered) continue;
        node.memories.push_back({numa, cpus, MemoryKind::standard, 0, {}});
        node.allowed_memory.insert(numa);
    }
}

/// By column: the first column that it is joined to by paths no longer than `longest`.
std::vector<int> joined_columns(const NvidiaTable& table, TablePath longest) {
    auto first = indices_below(table.gpus.front().cells.size());
    const auto root_of = [&](int column) {
        while (first[column] != column) column = first[column] = first[first[column]];
        return column;
    };
    for (int gpu = 0; gpu < count_of(table.gpus); ++gpu)
        for (int column = 0; column < count_of(first); ++column) {
            if (table.gpus[gpu].cells[column].path > longest) continue;
            const auto [low, high] = std::minmax({root_of(gpu), root_of(column)});
            first[high] = low;
        }
    for (int column = 0; column < count_of(first); ++column) first[column] = root_of(column);
    return first;
}

/// By column. Without addresses, a bridge is named for the first column below it.
std::vector<Bridges> table_bridges(const NvidiaTable& table) {
    std::vector<Bridges> bridges(table.gpus.front().cells.size());
    // The host bridge, a root port, the switch on it, and the innermost switch.
    for (const auto path :
         {TablePath::host_bridge, TablePath::several_bridges, TablePath::several_bridges, TablePath::one_bridge}) {
        const auto first = joined_columns(table, path);
        for (std::size_t column = 0; column < first.size(); ++column)
            bridges[column].push_back(fmt::format("column-{}", first[column]));
    }
    return bridges;
}

void add_table_devices(const NvidiaTable& table, Node& node) {
    const auto bridges = table_bridges(table);
    const auto numas = joined_columns(table, TablePath::numa_node);
    std::map<int, CpuSet> local;
    for (std::size_t gpu = 0; gpu < table.gpus.size(); ++gpu) local[numas[gpu]] |= table.gpus[gpu].cpus;
    for (int gpu = 0; gpu < count_of(table.gpus); ++gpu) {
        const auto& row = table.gpus[gpu];
        const auto& cpus = row.cpus.empty() ? local[numas[gpu]] : row.cpus;
        auto& card = node.cards.emplace_back(make_card(Vendor::nvidia, "", 0, cpus.empty() ? node.allowed_cpus : cpus));
        card.has_local_cpus = !cpus.empty();
        card.bridges = bridges[gpu];
        constexpr std::uint64_t one_nvlink = 25000;  // Only the ratios count.
        for (int peer = 0; peer < gpu; ++peer)
            if (const int links = row.cells[peer].nvlinks; links > 0)
                node.links.push_back({{peer}, {gpu}, one_nvlink * links});
    }
    for (const auto& name : table.nics) {
        const auto column = table.gpus.size() + node.nics.size();
        auto& nic = node.nics.emplace_back();
        nic.name = name;
        if (!name.starts_with("NIC")) nic.device = name;
        nic.fabric = Fabric::infiniband;
        nic.cpus = local[numas[column]];
        nic.bridges = bridges[column];
    }
}

std::string table_caveat(const Node& node, int offset) {
    std::vector<std::string> taken{
        offset > 0 ? fmt::format("CPUs n and n+{} count as one core", offset) : "each CPU counts as a core",
        node.memories.empty() ? "each list of CPUs as a socket" : "each NUMA node as a socket"};
    if (!node.nics.empty()) taken.emplace_back("each NIC as a working InfiniBand port");
    std::vector<std::string> lacking;
    if (node.lacks_cpus) lacking.emplace_back("all of the CPUs (it cuts lists such as these short)");
    lacking.insert(lacking.end(), {"PCI addresses", "GPU models", "MIG instances", "CPUs that are near no GPU"});
    if (node.memories.empty()) lacking.emplace_back("NUMA nodes");
    if (std::ranges::any_of(node.nics, [](const Nic& nic) { return nic.device.empty(); }))
        lacking.emplace_back("the NICs' names");
    std::vector<DeviceId> blank;
    for (int card = 0; card < count_of(node.cards); ++card)
        if (!node.cards[card].has_local_cpus) blank.push_back({card});
    if (!blank.empty()) lacking.push_back("the CPUs near " + joined_names(blank));
    return fmt::format(
        "nvidia-smi's table does not tell {}, or what a job hid from it. Here {}; "
        "`tilebind snapshot` on the node tells all",
        fmt::join(lacking, ", "), fmt::join(taken, ", "));
}

}  // namespace

Node from_nvidia_table(std::string_view text, std::string_view what) try {
    const auto table = parse_nvidia_table(text);
    const int offset = thread_offset(table);
    Node node;
    add_table_cores(table, offset, node);
    add_table_devices(table, node);
    node.lacks_cpus = std::ranges::any_of(table.gpus, may_be_cut_short);
    node.caveat = table_caveat(node, offset);
    validate(node);
    return node;
} catch (const Error& error) {
    fail(error.kind(),
         "cannot use {}: {}. Save the table whole with `nvidia-smi topo -m > FILE`, or use `tilebind snapshot`", what,
         error.what());
}

}  // namespace tilebind
