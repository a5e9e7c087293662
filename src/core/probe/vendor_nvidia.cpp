#include "base/files.hpp"
#include "probe/cards.hpp"
#include "probe/topology.hpp"
#include "probe/vendors.hpp"

namespace tilebind {
namespace {

void read_mig_instances(Card& card, int minor, const KernelFiles& files) {
    const auto folder = files.path(fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig", minor));
    const auto capability = [&](const std::string& instance) {
        const auto file_minor = whole_number(field(read_value(instance + "/access"), "DeviceFileMinor:"));
        if (!file_minor) return false;
        return access(files.path(fmt::format("/dev/nvidia-caps/nvidia-cap{}", *file_minor)).c_str(), R_OK) == 0;
    };
    for (const int gpu_instance : numbered_entries(folder, "gi")) {
        const auto outer = fmt::format("{}/gi{}", folder, gpu_instance);
        for (const int compute_instance : numbered_entries(outer, "ci")) {
            Part part;
            part.kind = PartKind::mig;
            part.gpu_instance = gpu_instance;
            part.compute_instance = compute_instance;
            if (!card.uuid.empty()) part.uuid = fmt::format("MIG-{}/{}/{}", card.uuid, gpu_instance, compute_instance);
            if (!capability(outer) || !capability(fmt::format("{}/ci{}", outer, compute_instance)))
                part.access = Access::denied;
            card.parts.push_back(std::move(part));
        }
    }
}

/// 570 of "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.86.15  Thu Jan 23 ..."; 0 if unknown.
int nvidia_release(const KernelFiles& files) {
    const auto version = read_value(files.path("/proc/driver/nvidia/version"));
    for (const auto word : split_nonempty(field(version, "NVRM version:"), ' '))
        if (const auto number = whole_number(word.substr(0, word.find('.')))) return *number;
    return 0;
}

void read_nvidia_card(Card& card, const KernelFiles& files) {
    const auto information = read_value(files.path("/proc/driver/nvidia/gpus/" + card.pci + "/information"));
    const auto minor = whole_number(field(information, "Device Minor:"));
    // Container runtimes hide the folder of a card that they do not pass in.
    if (!minor && exists(files.path("/sys/bus/pci/drivers/nvidia/" + card.pci))) card.access = Access::denied;
    if (!minor || field(information, "GPU Excluded:") == "Yes") return;
    set_access(card, files.obstacle_at("/dev/nvidia", *minor));
    if (card.access == Access::denied && !exists(files.path("/dev/nvidiactl"))) {
        card.access = Access::open;
        card.obstacle = Obstacle::not_made;
    }
    card.model = field(information, "Model:");
    const auto uuid = field(information, "GPU UUID:");
    card.uuid = holds(uuid, '?') ? "" : uuid;
    read_mig_instances(card, *minor, files);
    if (!card.parts.empty()) card.driver_release = nvidia_release(files);
}

// gVisor passes NVIDIA's device files through and nothing else.
void add_sandboxed_nvidia_cards(Node& node, const KernelFiles& files) {
    if (has_card_of(node, Vendor::nvidia) || !exists(files.path("/dev/nvidiactl"))) return;
    for (const int minor : numbered_entries(files.path("/dev"), "nvidia")) {
        node.cards.push_back(make_card(Vendor::nvidia, "", 0, node.cpus()));
        set_access(node.cards.back(), files.obstacle_at("/dev/nvidia", minor));
    }
}

void read_nvidia_cards(Node& node, const KernelFiles& files) {
    for (auto& card : node.cards) {
        if (card.vendor != Vendor::nvidia) continue;
        card.parts.clear();
        read_nvidia_card(card, files);
    }
    add_sandboxed_nvidia_cards(node, files);
}

}  // namespace

const VendorProbe nvidia_probe{
    .is_gpu = [](int /*device_id*/, int class_id) { return is_display_class(class_id); },
    .describe = [](Card& /*card*/) {},
    .identify =
        [](Identity& device, hwloc_obj_t os_device) {
            if (auto uuid = info_of(os_device, "NVIDIAUUID"); !uuid.empty()) device.uuid = std::move(uuid);
        },
    .link_matrix = "NVLinkBandwidth",
    .link_scale = 1,
    .card_folders = {"/sys/bus/pci/drivers/nvidia", "/proc/driver/nvidia/gpus"},
    .read_kernel = read_nvidia_cards,
};

}  // namespace tilebind
