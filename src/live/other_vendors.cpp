#include "live/other_vendors.hpp"

#include <map>

#include "base/text.hpp"
#include "live/library.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr int no_device_status = 100;  // In CUDA and in HIP.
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
        library_.require("nvmlDeviceGetHandleByIndex_v2",
                         static_cast<unsigned>(std::find(cards.begin(), cards.end(), card) - cards.begin()), &device);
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

}  // namespace

std::vector<RuntimeDevice> cuda_roots() {
    const Library cuda("CUDA's driver", {"libcuda.so.1"});
    const int status = cuda.call("cuInit", 0U);
    if (status == no_device_status) return {};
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
        cuda.require("cuDeviceGetUuid", uuid.data(), device);
        roots[ordinal].backend = Backend::cuda;
        roots[ordinal].pci = pci.data();
        roots[ordinal].uuid = fmt::format("{:02x}", fmt::join(uuid, ""));
    }
    return roots;
}

std::vector<RuntimeDevice> hip_roots() {
    const Library hip("HIP", {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"});
    int count = 0;
    const int status = hip.call("hipGetDeviceCount", &count);
    if (status == no_device_status) return {};
    hip.check("hipGetDeviceCount", status);
    std::vector<RuntimeDevice> roots(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        TextBuffer pci{};
        hip.require("hipDeviceGetPCIBusId", pci.data(), text_room, ordinal);
        roots[ordinal].backend = Backend::hip;
        roots[ordinal].pci = pci.data();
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

}  // namespace tilebind
