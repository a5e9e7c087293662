#include "base/files.hpp"
#include "probe/cards.hpp"
#include "probe/sysfs_vendors.hpp"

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
            if (!card.uuid.empty()) part.uuid = fmt::format("MIG-{}/{}/{}", card.uuid, gpu_instance, compute_instance);
            if (!capability(outer) || !capability(fmt::format("{}/ci{}", outer, compute_instance)))
                part.access = Access::denied;
            card.parts.push_back(std::move(part));
        }
    }
}

}  // namespace

void read_nvidia_card(Card& card, const KernelFiles& files) {
    const auto information = read_value(files.path("/proc/driver/nvidia/gpus/" + card.pci + "/information"));
    const auto minor = whole_number(field(information, "Device Minor:"));
    // Container runtimes hide the folder of a card that they do not pass in.
    if (!minor && exists(files.path("/sys/bus/pci/drivers/nvidia/" + card.pci))) card.access = Access::denied;
    if (!minor || field(information, "GPU Excluded:") == "Yes") return;
    card.access = files.access_to("/dev/nvidia", *minor);
    card.model = field(information, "Model:");
    const auto uuid = field(information, "GPU UUID:");
    card.uuid = holds(uuid, '?') ? "" : uuid;
    read_mig_instances(card, *minor, files);
}

// gVisor passes NVIDIA's device files through and nothing else.
void add_sandboxed_nvidia_cards(Node& node, const KernelFiles& files) {
    const auto is_nvidia = [](const Card& card) { return card.vendor == Vendor::nvidia; };
    if (std::any_of(node.cards.begin(), node.cards.end(), is_nvidia) || !exists(files.path("/dev/nvidiactl"))) return;
    for (const int minor : numbered_entries(files.path("/dev"), "nvidia")) {
        node.cards.push_back(make_card(Vendor::nvidia, "", 0, node.cpus()));
        node.cards.back().access = files.access_to("/dev/nvidia", minor);
    }
}

}  // namespace tilebind
