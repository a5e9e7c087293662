// ROCm filters twice: ROCR_VISIBLE_DEVICES first, then HIP's own list over what is left.
#include "base/text.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

std::optional<DeviceId> rocm_entry(const Node& node, const std::vector<DeviceId>& devices, std::string_view entry) {
    if (const auto index = whole_number(entry))
        return *index < count_of(devices) ? std::optional(devices[*index]) : std::nullopt;
    const auto prefix = upper(entry);
    const auto matches = [&](DeviceId device) { return upper(node.identity(device).uuid).starts_with(prefix); };
    if (prefix.size() <= 4 || std::count_if(devices.begin(), devices.end(), matches) != 1) return std::nullopt;
    return *std::find_if(devices.begin(), devices.end(), matches);
}

struct RocmList {
    std::vector<DeviceId> devices;
    std::optional<std::string_view> ended_at;
};

/// The first layer trims spaces and ends at a repeat; HIP does neither.
RocmList read_rocm_list(const Node& node, const std::vector<DeviceId>& devices, std::string_view mask,
                        bool first_layer) {
    RocmList list;
    if (mask.ends_with(',')) mask.remove_suffix(1);
    for (const auto entry : split(mask, ',')) {
        const auto device = rocm_entry(node, devices, first_layer ? trim(entry) : entry);
        const bool repeats = device && holds(list.devices, *device);
        if (!device || (repeats && first_layer)) {
            list.ended_at = entry;
            break;
        }
        if (!repeats) list.devices.push_back(*device);
    }
    return list;
}

Finding ends_early(const char* name, std::string_view mask, std::string_view entry, std::size_t devices) {
    return trap("mask_out_of_range", name, mask,
                fmt::format("ends at {}, which names no further device; later entries do not count", shown(entry)),
                fmt::format("list numbers from 0 to {}, each once, separated by commas alone", devices - 1));
}

}  // namespace

std::vector<DeviceId> rocm_devices(const Node& node) {
    std::vector<DeviceId> devices;
    for (const auto leaf : node.leaves())
        if (node.card(leaf).vendor == Vendor::amd && node.access(leaf) == Access::open) devices.push_back(leaf);
    std::stable_sort(devices.begin(), devices.end(), [&](DeviceId a, DeviceId b) {
        return node.identity(a).runtime_order < node.identity(b).runtime_order;
    });
    return devices;
}

void show_hip(const Node& node, const Environment& environment, View& view) {
    const auto all = rocm_devices(node);
    if (all.empty()) return;
    if (all.size() > 1 && node.identity(all.front()).runtime_order < 0) {
        view.order_known = false;
        view.notes.emplace_back(
            "this node does not record ROCm's order, so the bus order is assumed; "
            "`tilebind snapshot` on the node records it");
    }

    auto devices = all;
    const auto rocr = environment.get(variable::rocr_mask);
    if (rocr) {
        const auto list = read_rocm_list(node, all, *rocr, true);
        if (list.ended_at) view.findings.push_back(ends_early(variable::rocr_mask, *rocr, *list.ended_at, all.size()));
        if (rocr->empty())
            view.findings.push_back(
                trap("mask_empty", variable::rocr_mask, "", "hides every AMD GPU", "unset it to see them all"));
        devices = list.devices;
        hide_rest(view, all, devices, variable::rocr_mask);
    }

    const char* name =
        environment.get(variable::hip_mask).value_or("").empty() ? variable::cuda_mask : variable::hip_mask;
    if (const auto mask = environment.get(name).value_or(""); !mask.empty() && !devices.empty()) {
        const auto list = read_rocm_list(node, devices, mask, false);
        if (devices != all && (list.ended_at || list.devices != devices))
            view.findings.push_back(trap(
                "stacked_masks", name, mask,
                fmt::format("is stacked on {}={}: HIP counts only the {} that it left, from 0, and keeps {}",
                            variable::rocr_mask, shown(*rocr), counted(devices.size(), "device"), list.devices.size()),
                fmt::format("unset {} and keep {} alone", name, variable::rocr_mask)));
        else if (list.ended_at)
            view.findings.push_back(ends_early(name, mask, *list.ended_at, devices.size()));
        hide_rest(view, devices, list.devices, name);
        devices = list.devices;
    }
    for (const auto leaf : devices) view.devices.push_back(gpu_device(leaf, Backend::hip, {leaf}));
}

}  // namespace tilebind
