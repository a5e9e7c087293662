// ROCm filters twice: ROCR_VISIBLE_DEVICES first, then HIP's own list over what is left.
#include <cstdlib>

#include "base/text.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

using Devices = std::vector<DeviceId>;

struct RocmList {
    Devices devices;
    std::optional<std::string_view> ended_at;
};

std::string_view rocm_uuid(const Node& node, DeviceId device) {
    const auto& identity = node.identity(device);
    return identity.uuid.empty() ? identity.shared_uuid : identity.uuid;
}

/// A number as C reads it, or the start of one device's UUID in any case.
std::optional<DeviceId> rocr_entry(const Node& node, const Devices& devices, std::string_view entry) {
    const auto text = upper(entry);
    if (text.starts_with('G')) {
        const auto matches =
            filtered(devices, [&](DeviceId device) { return upper(rocm_uuid(node, device)).starts_with(text); });
        return text.size() > 4 && matches.size() == 1 ? std::optional(matches[0]) : std::nullopt;
    }
    char* stop = nullptr;
    const auto index = static_cast<std::uint32_t>(std::strtol(text.c_str(), &stop, 0));
    return *stop == '\0' && index < devices.size() ? std::optional(devices[index]) : std::nullopt;
}

/// Plain decimal, or the first device whose UUID starts so.
std::optional<DeviceId> hip_entry(const Node& node, const Devices& devices, std::string_view entry) {
    for (int index = 0; index < count_of(devices); ++index) {
        const auto uuid = rocm_uuid(node, devices[index]);
        if (entry.starts_with("GPU-") ? (uuid.empty() ? "GPU-XX" : uuid).starts_with(entry)
                                      : entry == std::to_string(index))
            return devices[index];
    }
    return std::nullopt;
}

Finding ends_early(const char* name, std::string_view mask, std::string_view entry, std::size_t devices) {
    return trap("mask_out_of_range", name, mask,
                fmt::format("ends at {}, which names no further device; later entries do not count", shown(entry)),
                fmt::format("list numbers from 0 to {}, each once, separated by commas alone", devices - 1));
}

Devices read_rocr_mask(const Node& node, const Devices& all, std::string_view mask, View& view) {
    const auto report = [&](const char* kind, std::string_view message) {
        view.findings.push_back(trap(kind, variable::rocr_mask, mask, message,
                                     fmt::format("set {}={}", variable::rocr_mask, intended_list(mask))));
    };
    Devices listed;
    bool octal = false;
    for (const auto piece : driver_split(mask, ',')) {
        // ROCr reads no more entries than there are GPUs.
        if (listed.size() == all.size()) break;
        const auto entry = trim(piece);
        if (entry.empty()) {
            report("mask_unreadable", "keeps ROCm from starting: it has an empty entry");
            return {};
        }
        const auto device = rocr_entry(node, all, entry);
        if (!device || holds(listed, *device)) {
            view.findings.push_back(ends_early(variable::rocr_mask, mask, piece, all.size()));
            break;
        }
        if (all_digits(entry) && leading_number(entry, 0) != leading_number(entry, 10) && !std::exchange(octal, true))
            report("mask_octal", fmt::format("is misread: a leading zero makes {} octal", shown(entry)));
        listed.push_back(*device);
    }
    return listed;
}

/// It skips a repeat, and trims nothing.
RocmList read_hip_list(const Node& node, const Devices& devices, std::string_view mask) {
    RocmList list;
    for (const auto entry : driver_split(mask, ',')) {
        const auto device = hip_entry(node, devices, entry);
        if (!device) {
            list.ended_at = entry;
            break;
        }
        if (!holds(list.devices, *device)) list.devices.push_back(*device);
    }
    return list;
}

/// The list that HIP finds in a variable. It strips double quotes, and takes a pair of them alone for no list.
std::optional<std::string_view> hip_list_in(const Environment& environment, const char* name) {
    const auto value = environment.get(name);
    if (!value) return std::nullopt;
    const auto text = trim(*value);
    if (text.size() < 2 || !text.starts_with('"') || !text.ends_with('"')) return value;
    return text.size() > 2 ? std::optional(text.substr(1, text.size() - 2)) : std::nullopt;
}

Finding hides_every_amd_gpu(const char* name) {
    return trap("mask_empty", name, "", "hides every AMD GPU", "unset it to see them all");
}

Devices apply_hip_list(const Node& node, const Environment& environment, const Devices& all, const Devices& left,
                       View& view) {
    const char* name = hip_list_in(environment, variable::hip_mask) ? variable::hip_mask : variable::cuda_mask;
    const auto mask = hip_list_in(environment, name);
    if (!mask || left.empty()) return left;
    const auto list = read_hip_list(node, left, *mask);
    if (mask->empty())
        view.findings.push_back(hides_every_amd_gpu(name));
    else if (left != all && (list.ended_at || list.devices != left))
        view.findings.push_back(
            trap("stacked_masks", name, *mask,
                 fmt::format("is stacked on {}={}: HIP counts only the {} that it left, from 0, and keeps {}",
                             variable::rocr_mask, shown(environment.get(variable::rocr_mask).value_or("")),
                             counted(left.size(), "device"), list.devices.size()),
                 fmt::format("unset {} and keep {} alone", name, variable::rocr_mask)));
    else if (list.ended_at)
        view.findings.push_back(ends_early(name, *mask, *list.ended_at, left.size()));
    hide_rest(view, left, list.devices, name);
    return list.devices;
}

void show_hip(const Node& node, const Environment& environment, View& view) {
    const auto all = rocm_devices(node);
    if (all.empty()) return;
    // ROCm skips a GPU that the cgroup denies, but gives up at one whose file it may not open.
    const auto is_barred = [](const Card& card) {
        return card.vendor == Vendor::amd && card.obstacle == Obstacle::permissions;
    };
    if (std::ranges::any_of(node.cards, is_barred))
        return hide_rest(view, all, {}, "another AMD GPU's device file permissions, which stop all of ROCm");
    if (all.size() > 1 && node.identity(all.front()).runtime_order < 0) {
        view.order_known = false;
        view.notes.emplace_back(
            "this node does not record ROCm's order, so the bus order is assumed; "
            "`tilebind snapshot` on the node records it");
    }
    const auto rocr = environment.get(variable::rocr_mask);
    if (rocr == "") view.findings.push_back(hides_every_amd_gpu(variable::rocr_mask));
    const auto left = rocr ? read_rocr_mask(node, all, *rocr, view) : all;
    hide_rest(view, all, left, variable::rocr_mask);
    for (const auto leaf : apply_hip_list(node, environment, all, left, view))
        view.devices.push_back(gpu_device(leaf, Backend::hip, {leaf}));
}

void write_rocm_masks(const MaskJob& job, Variables& variables) {
    const auto& environment = job.style.environment;
    const bool has_inherited = environment.has(variable::rocr_mask);
    const bool writes_rocr =
        job.mask_all || job.style.every_layer || job.leaves.size() < job.counted.size() || has_inherited;
    if (writes_rocr)
        variables.emplace_back(variable::rocr_mask, job.uuids_or_numbers(job.wants_uuids(variable::rocr_mask)));
    // HIP counts again within that list, by its own variable or else by CUDA's. Its own would override a
    // CUDA_VISIBLE_DEVICES that a child is given later, so it is written only where it is needed.
    const auto all_left = joined(indices_below(job.leaves.size()), ",");
    const bool cuda_is_taken = !cuda_cards(job.style.node).empty();
    const bool ray_needs_it = job.style.serves_ray && writes_rocr && !has_inherited;
    if (job.style.every_layer || environment.has(variable::hip_mask) || cuda_is_taken || ray_needs_it)
        variables.emplace_back(variable::hip_mask, all_left);
    if (environment.has(variable::cuda_mask) && !cuda_is_taken) variables.emplace_back(variable::cuda_mask, all_left);
}

std::optional<std::string> hip_effect(const ExplainedView& at, std::string_view name) {
    if (name == variable::rocr_mask) return at.hides(name);
    if (name == variable::hip_mask) return "counts what ROCR_VISIBLE_DEVICES left and " + at.hides(name);
    if (name == variable::cuda_mask) return "is read by HIP when HIP_VISIBLE_DEVICES is not set, and " + at.hides(name);
    return std::nullopt;
}

}  // namespace

std::vector<DeviceId> rocm_devices(const Node& node) {
    auto devices = filtered(node.leaves(), [&](DeviceId leaf) {
        return node.card(leaf).vendor == Vendor::amd && node.access(leaf) == Access::open;
    });
    std::ranges::stable_sort(devices, {}, [&](DeviceId device) { return node.identity(device).runtime_order; });
    return devices;
}

const Runtime hip_runtime{
    .backend = Backend::hip,
    .mask = variable::rocr_mask,
    .keeps_mask_order = true,
    .counted = [](const Node& node, const Environment& /*environment*/) { return rocm_devices(node); },
    .show = show_hip,
    .write = write_rocm_masks,
    .effect = hip_effect,
    .hwloc_number =
        [](const Node& node, DeviceId device) {
            // rocm-smi counts in the order of the bus, whatever HIP's is.
            auto by_address = rocm_devices(node);
            std::ranges::sort(by_address);
            return place_in(by_address, device);
        },
};

}  // namespace tilebind
