// CUDA's driver and NVML.
#include <map>

#include "base/text.hpp"
#include "live/library.hpp"
#include "live/nvidia_contexts.hpp"
#include "live/vendors.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr int cuda_no_device = 100;
using TextBuffer = std::array<char, 128>;
constexpr int text_room = std::tuple_size_v<TextBuffer> - 1;

class Nvml {
  public:
    Nvml() : library_("NVML", {"libnvidia-ml.so.1"}) { library_.require("nvmlInit_v2"); }
    Nvml(const Nvml&) = delete;
    Nvml& operator=(const Nvml&) = delete;
    ~Nvml() { library_.call("nvmlShutdown"); }

    [[nodiscard]] const Library& library() const { return library_; }

    [[nodiscard]] void* handle(const Node& node, int card) const {
        void* device = nullptr;
        if (const auto& pci = node.cards[card].pci; !pci.empty()) {
            library_.require("nvmlDeviceGetHandleByPciBusId_v2", pci.c_str(), &device);
            return device;
        }
        // Without addresses the names themselves count in bus order, as NVML does.
        const auto cards = cuda_cards(node);
        library_.require("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(index_of(cards, card)), &device);
        return device;
    }

    [[nodiscard]] std::string text(const char* function, void* device) const {
        TextBuffer buffer{};
        library_.require(function, device, buffer.data(), unsigned{text_room});
        return buffer.data();
    }

  private:
    Library library_;
};

std::vector<RuntimeDevice> cuda_roots() {
    const Library cuda("CUDA's driver", {"libcuda.so.1"});
    const int status = cuda.call("cuInit", 0U);
    if (status == cuda_no_device) return {};
    cuda.check("cuInit", status);
    int count = 0;
    cuda.require("cuDeviceGetCount", &count);
    std::vector<RuntimeDevice> roots(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        int device = 0;
        TextBuffer pci{};
        std::array<unsigned char, 16> uuid{};
        cuda.require("cuDeviceGet", &device, ordinal);
        cuda.require("cuDeviceGetPCIBusId", pci.data(), text_room, device);
        // Only the second version tells MIG instances apart.
        if (cuda.call("cuDeviceGetUuid_v2", uuid.data(), device) != 0)
            cuda.require("cuDeviceGetUuid", uuid.data(), device);
        roots[ordinal].backend = Backend::cuda;
        roots[ordinal].pci = pci.data();
        roots[ordinal].uuid = fmt::format("{:02x}", fmt::join(uuid, ""));
    }
    return roots;
}

void read_nvml_info(const Node& node, DeviceId device, DeviceInfo& info) {
    const Nvml nvml;
    auto* handle = nvml.handle(node, device.card);
    info.model = nvml.text("nvmlDeviceGetName", handle);
    // A MIG instance has neither its card's UUID nor its memory.
    if (device.part >= 0) return;
    info.uuid = nvml.text("nvmlDeviceGetUUID", handle);
    std::array<unsigned long long, 3> total_free_used{};
    if (nvml.library().call("nvmlDeviceGetMemoryInfo", handle, total_free_used.data()) == 0)
        info.memory_bytes = total_free_used[0];
}

/// Direct links only. Through a switch every pair is alike, which gives a plan nothing to prefer.
std::vector<Link> read_nvlinks(const Node& node) {
    struct PciInfo {
        std::array<char, 16> legacy_address;
        std::array<unsigned, 5> numbers;
        std::array<char, 32> address;
    };
    constexpr unsigned most_links = 18;
    constexpr std::uint64_t link_bandwidth = 25000;
    const Nvml nvml;
    std::map<std::pair<int, int>, std::uint64_t> bandwidth;
    for (const int card : cuda_cards(node))
        for (unsigned link = 0; link < most_links; ++link) {
            PciInfo remote{};
            if (nvml.library().call("nvmlDeviceGetNvLinkRemotePciInfo_v2", nvml.handle(node, card), link, &remote) != 0)
                continue;
            remote.address.back() = '\0';
            for (int other = card + 1; other < count_of(node.cards); ++other)
                if (normal_pci_address(remote.address.data()) == node.cards[other].pci)
                    bandwidth[{card, other}] += link_bandwidth;
        }
    std::vector<Link> links;
    links.reserve(bandwidth.size());
    for (const auto& [pair, total] : bandwidth) links.push_back({{pair.first}, {pair.second}, total});
    return links;
}

void read_mig_uuids(Node& node, int card) {
    const Nvml nvml;
    auto* handle = nvml.handle(node, card);
    unsigned places = 0;
    nvml.library().require("nvmlDeviceGetMaxMigDeviceCount", handle, &places);
    for (unsigned place = 0; place < places; ++place) {
        void* instance = nullptr;
        int outer = 0;
        int inner = 0;
        if (nvml.library().call("nvmlDeviceGetMigDeviceHandleByIndex", handle, place, &instance) != 0) continue;
        nvml.library().require("nvmlDeviceGetGpuInstanceId", instance, &outer);
        nvml.library().require("nvmlDeviceGetComputeInstanceId", instance, &inner);
        for (auto& part : node.cards[card].parts)
            if (part.gpu_instance == outer && part.compute_instance == inner)
                part.uuid = nvml.text("nvmlDeviceGetUUID", instance);
    }
}

void describe_nvidia_device(const Node& node, const Environment& /*environment*/, DeviceId device,
                            DeviceInfo& info) try {
    read_nvml_info(node, device, info);
} catch (const Error& error) {
    if (node.is_this_machine && error.kind() == ErrorKind::failed) throw;
    info.notes.push_back(fmt::format("{}; these are the facts that the node records", error.what()));
}

void add_nvidia_facts(Node& node, const Environment& /*environment*/) {
    for (const int card : cuda_cards(node)) {
        DeviceInfo info;
        read_nvml_info(node, {card}, info);
        node.cards[card].uuid = info.uuid;
        node.cards[card].model = info.model;
        node.cards[card].memory_bytes = info.memory_bytes.value_or(0);
        if (!node.cards[card].parts.empty()) read_mig_uuids(node, card);
    }
    append(node.links, read_nvlinks(node));
}

struct NvmlProcess {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
};

/// Empty if this driver or card lacks the list.
std::optional<std::vector<NvmlProcess>> nvml_processes(const Nvml& nvml, void* card, const std::string& function) {
    constexpr int not_supported = 3;
    constexpr int too_small = 7;
    constexpr unsigned most = 1U << 16;
    for (const char* version : {"_v3", "_v2"}) {
        const auto name = function + version;
        int status = too_small;
        for (unsigned room = 256; status == too_small && room <= most; room *= 4) {
            std::vector<NvmlProcess> processes(room);
            unsigned count = room;
            status = nvml.library().call(name.c_str(), card, &count, processes.data());
            processes.resize(std::min(count, room));
            if (status == 0) return processes;
        }
        if (status != Library::missing && status != not_supported) nvml.library().check(name.c_str(), status);
    }
    return std::nullopt;
}

}  // namespace

std::vector<GpuContext> nvidia_contexts(const Node& node) {
    const Nvml nvml;
    std::vector<GpuContext> contexts;
    for (const int card : cuda_cards(node)) {
        auto* handle = nvml.handle(node, card);
        auto processes = nvml_processes(nvml, handle, "nvmlDeviceGetComputeRunningProcesses");
        if (!processes) fail(ErrorKind::unavailable, "this release of NVML does not list the processes of gpu{}", card);
        // A process is a client of MPS as soon as it has started CUDA, but holds no memory until it has a context.
        if (const auto clients = nvml_processes(nvml, handle, "nvmlDeviceGetMPSComputeRunningProcesses"))
            std::ranges::copy_if(*clients, std::back_inserter(*processes),
                                 [](const auto& one) { return one.bytes > 0; });
        const auto& parts = node.cards[card].parts;
        for (const auto& process : *processes) {
            const auto part = std::ranges::find_if(parts, [&](const Part& one) {
                return one.gpu_instance == static_cast<int>(process.gpu_instance) &&
                       one.compute_instance == static_cast<int>(process.compute_instance);
            });
            contexts.push_back({static_cast<pid_t>(process.pid),
                                {card, part != parts.end() ? static_cast<int>(part - parts.begin()) : -1},
                                process.bytes == ~0ULL ? 0 : process.bytes});
        }
    }
    return contexts;
}

const Driver nvidia_driver{.roots = cuda_roots, .describe = describe_nvidia_device, .add_facts = add_nvidia_facts};

}  // namespace tilebind
