#include "probe/gpu_contexts.hpp"

#include <map>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "probe/processes.hpp"

namespace tilebind {
namespace {

/// A runtime takes less than this on a GPU that it only lists.
constexpr std::uint64_t least_used_bytes = std::uint64_t{16} << 20;

/// "512 KiB".
std::uint64_t drm_amount(std::string_view text) {
    const int shift = text.ends_with("GiB") ? 30 : text.ends_with("MiB") ? 20 : text.ends_with("KiB") ? 10 : 0;
    return static_cast<std::uint64_t>(std::clamp(leading_number(text, 10).value_or(0), 0LL, 1LL << (60 - shift)))
           << shift;
}

/// Empty for a client that has only opened the card, or has ended. The driver then writes its pid as "<123>".
std::optional<GpuContext> read_i915_client(const std::string& folder, int card) {
    const auto pid = whole_number(read_value(folder + "/pid"));
    const auto bytes = wide_number(read_value(folder + "/total_device_memory_buffer_objects/created_bytes"));
    const auto has_worked = [&](const std::string& engine) {
        return wide_number(read_value(fmt::format("{}/busy/{}", folder, engine))) > 0;
    };
    if (!pid || (bytes < least_used_bytes && std::ranges::none_of(list_folder(folder + "/busy"), has_worked)))
        return std::nullopt;
    return GpuContext{*pid, {card}, std::max<std::uint64_t>(bytes, 1)};
}

}  // namespace

std::vector<GpuContext> parse_drm_client(const Node& node, pid_t pid, std::string_view fdinfo) {
    const auto address = normal_pci_address(trim(field(fdinfo, "drm-pdev:")));
    const auto card = std::ranges::find_if(node.cards, [&](const Card& one) { return one.pci == address; });
    if (card == node.cards.end()) return {};
    const auto index = static_cast<int>(card - node.cards.begin());
    bool has_worked = false;
    std::map<int, std::uint64_t> memory;  // By region, which is by tile on Intel's cards.
    for (const auto line : split(fdinfo, '\n')) {
        const auto key = line.substr(0, line.find(':'));
        const auto amount = drm_amount(trim(line.substr(std::min(key.size() + 1, line.size()))));
        if ((key.starts_with("drm-engine-") && !key.starts_with("drm-engine-capacity")) ||
            key.starts_with("drm-cycles-"))
            has_worked = has_worked || amount > 0;
        for (const std::string_view start :
             {"drm-total-vram", "drm-total-local", "drm-memory-vram", "drm-resident-vram", "drm-resident-local"})
            if (key.starts_with(start)) {
                auto& bytes = memory[whole_number(key.substr(start.size())).value_or(0)];
                bytes = std::max(bytes, amount);
            }
    }
    std::vector<GpuContext> contexts;
    for (const auto& [region, bytes] : memory) {
        const bool is_tile = card->vendor == Vendor::intel && region < count_of(card->parts);
        if (bytes >= least_used_bytes) contexts.push_back({pid, {index, is_tile ? region : -1}, bytes});
    }
    if (!contexts.empty() || !has_worked) return contexts;
    // Little memory still tells the tile, where only one has any.
    std::erase_if(memory, [](const auto& region) { return region.second == 0; });
    const bool on_one_tile =
        memory.size() == 1 && card->vendor == Vendor::intel && memory.begin()->first < count_of(card->parts);
    return {{pid, {index, on_one_tile ? memory.begin()->first : -1}, 1}};
}

std::optional<std::vector<GpuContext>> drm_contexts(const Node& node, const KernelFiles& files, pid_t pid) {
    const auto process = files.path(proc_path(pid, ""));
    const auto descriptors = numbered_entries(process + "fdinfo", "");
    if (descriptors.empty()) return std::nullopt;
    std::map<DeviceId, std::uint64_t> held;
    std::vector<std::string> clients;
    const OpenFiles open_files(process);
    for (const int descriptor : descriptors) {
        const auto path = open_files.path_of(descriptor);
        if (!path.empty() && path.find("/dev/dri/") == std::string::npos) continue;
        const auto fdinfo = read_start(fmt::format("{}fdinfo/{}", process, descriptor), 4096);
        if (!path.empty() && field(fdinfo, "drm-driver:").empty()) return std::nullopt;
        // Copies of one descriptor show the same client.
        const auto client = fmt::format("{} {}", field(fdinfo, "drm-pdev:"), field(fdinfo, "drm-client-id:"));
        if (holds(clients, client)) continue;
        clients.push_back(client);
        for (const auto& context : parse_drm_client(node, pid, fdinfo)) held[context.device] += context.bytes;
    }
    return transformed(held, [&](const auto& entry) { return GpuContext{pid, entry.first, entry.second}; });
}

std::optional<std::vector<GpuContext>> kfd_contexts(const Node& node, const KernelFiles& files) {
    const auto kfd = files.path("/sys/class/kfd/kfd");
    if (!exists(kfd + "/proc")) return std::nullopt;
    std::map<std::string, DeviceId> by_gpu_id;
    for (const auto leaf : node.leaves())
        if (const int agent = node.identity(leaf).runtime_order; agent >= 0)
            by_gpu_id[read_value(fmt::format("{}/topology/nodes/{}/gpu_id", kfd, agent))] = leaf;
    std::vector<GpuContext> contexts;
    for (const int pid : numbered_entries(kfd + "/proc", "")) {
        const auto folder = fmt::format("{}/proc/{}", kfd, pid);
        std::vector<std::string> queued;
        for (const auto& queue : list_folder(folder + "/queues"))
            queued.push_back(read_value(fmt::format("{}/queues/{}/gpuid", folder, queue)));
        for (const auto& [id, device] : by_gpu_id) {
            const auto bytes = wide_number(read_value(fmt::format("{}/vram_{}", folder, id)));
            if (bytes >= least_used_bytes || holds(queued, id))
                contexts.push_back({pid, device, std::max<std::uint64_t>(bytes, 1)});
        }
    }
    return contexts;
}

std::optional<std::vector<GpuContext>> i915_contexts(const Node& node, const KernelFiles& files) {
    std::vector<GpuContext> contexts;
    bool is_listed = false;
    for (int card = 0; card < count_of(node.cards); ++card) {
        const auto drm = files.pci(node.cards[card].pci) + "/drm";
        for (const int number : numbered_entries(drm, "card")) {
            const auto clients = fmt::format("{}/card{}/clients", drm, number);
            is_listed = is_listed || exists(clients);
            for (const auto& client : list_folder(clients))
                if (const auto context = read_i915_client(fmt::format("{}/{}", clients, client), card))
                    contexts.push_back(*context);
        }
    }
    return is_listed ? std::optional(contexts) : std::nullopt;
}

bool has_open_file(const KernelFiles& files, pid_t pid, std::string_view start) {
    return !descriptors_of(files.path(proc_path(pid, "")), start).empty();
}

}  // namespace tilebind
