#include <cstdint>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

bool is_uuid_entry(std::string_view entry) { return entry.starts_with("GPU-") || entry.starts_with("MIG-"); }

/// The hexadecimal digits that the driver compares: it skips dashes and stops after a whole UUID.
std::optional<std::string> uuid_digits(std::string_view entry) {
    constexpr std::size_t uuid_length = 32;
    if (!is_uuid_entry(entry) || entry.size() == 4) return std::nullopt;
    const auto digits = lower(without(entry.substr(4), "-")).substr(0, uuid_length);
    if (digits.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
    return digits;
}

/// The name that the kernel's files are enough for. The instance's own UUID is known only to NVML.
std::optional<std::string> numbered_mig_name(const Node& node, DeviceId device) {
    const auto& card = node.card(device);
    if (device.part < 0) return std::nullopt;
    return fmt::format("MIG-{}/{}/{}", card.uuid, card.parts[device.part].gpu_instance,
                       card.parts[device.part].compute_instance);
}

std::optional<DeviceId> cuda_device_by_uuid(const Node& node, const std::vector<int>& cards, std::string_view entry) {
    const auto digits = uuid_digits(entry);
    std::vector<DeviceId> matches;
    const auto consider = [&](DeviceId device) {
        const auto& uuid = node.identity(device).uuid;
        const auto own = uuid_digits(uuid);
        if ((!uuid.empty() && uuid == entry) || numbered_mig_name(node, device) == entry ||
            (digits && own && own->starts_with(*digits)))
            matches.push_back(device);
    };
    for (const int card : cards) {
        consider({card});
        for (int part = 0; part < count_of(node.cards[card].parts); ++part)
            if (node.access({card, part}) == Access::open) consider({card, part});
    }
    if (matches.size() != 1) return std::nullopt;
    return matches.front();
}

std::optional<DeviceId> cuda_device_by_index(const std::vector<int>& cards, std::string_view entry) {
    const auto number = leading_number(entry, 10);
    if (!number || static_cast<std::uint32_t>(*number) >= cards.size()) return std::nullopt;
    return DeviceId{cards[static_cast<std::uint32_t>(*number)]};
}

/// The open devices that an unmatched UUID could still name. The kernel tells no card's UUID until the card has been
/// used, and never an instance's own "MIG-<uuid>".
std::vector<DeviceId> possibly_named(const Node& node, const std::vector<int>& cards, std::string_view entry) {
    std::vector<DeviceId> devices;
    if (!uuid_digits(entry)) return devices;
    for (const int card : cards) {
        const auto& parts = node.cards[card].parts;
        if (entry.starts_with("GPU-") && node.cards[card].uuid.empty()) devices.push_back({card});
        for (int part = 0; entry.starts_with("MIG-") && part < count_of(parts); ++part)
            if (parts[part].access == Access::open && (parts[part].uuid.empty() || holds(parts[part].uuid, '/')))
                devices.push_back({card, part});
    }
    return devices;
}

/// As many entries as there are such devices name them all, as when a cgroup opens just the job's own.
void add_possibly_named(const std::vector<DeviceId>& devices, std::string_view mask, std::vector<DeviceId>& listed,
                        View& view) {
    const auto entries = split_nonempty(mask, ',');
    const auto named = listed.size();
    for (const auto device : devices) add_once(listed, device);
    if (listed.size() == entries.size()) {
        view.order_known = view.order_known && listed.size() == 1;
        return;
    }
    view.order_known = view.devices_known = false;
    if (devices.front().part >= 0) {
        view.unresolved.assign(entries.begin() + static_cast<std::ptrdiff_t>(named), entries.end());
        view.notes.push_back(
            fmt::format("{} names MIG instances by UUIDs that only NVML knows, so it may mean any of {}; "
                        "`tilebind snapshot --live` records them",
                        variable::cuda_mask, joined_names(devices, ", ")));
        return;
    }
    view.findings.push_back(
        trap("uuid_unknown", variable::cuda_mask, mask,
             fmt::format("names devices by UUIDs that this node does not record; it may mean any of {}",
                         joined_names(devices, ", ")),
             "unset it and choose with `tilebind run --gpus`"));
}

std::vector<DeviceId> read_cuda_mask(const Node& node, const std::vector<int>& cards, std::string_view mask,
                                     View& view) {
    std::vector<DeviceId> listed;
    bool misread = false;
    for (const auto entry : split(mask, ',')) {
        // The first entry decides whether the list holds UUIDs or numbers.
        const bool by_uuid = is_uuid_entry(mask);
        const auto device = by_uuid ? cuda_device_by_uuid(node, cards, entry) : cuda_device_by_index(cards, entry);
        if (const auto possible = by_uuid && !device ? possibly_named(node, cards, entry) : std::vector<DeviceId>{};
            !possible.empty()) {
            add_possibly_named(possible, mask, listed, view);
            break;
        }
        if (!device) {
            if (entry.empty() && mask.ends_with(',') && entry.data() == mask.data() + mask.size()) break;
            view.findings.push_back(
                trap("mask_out_of_range", variable::cuda_mask, mask,
                     fmt::format("ends at {}, which names no device; later entries do not count", shown(entry)),
                     fmt::format("list numbers from 0 to {}, or UUIDs alone, separated by commas", cards.size() - 1)));
            break;
        }
        if (holds(listed, *device)) {
            view.failure = trap("mask_repeats", variable::cuda_mask, mask,
                                fmt::format("keeps CUDA from starting: it names {} twice", device->name()),
                                "name each device once");
            return {};
        }
        if (!by_uuid && !all_digits(trim(entry)) && !std::exchange(misread, true))
            view.findings.push_back(trap("mask_cut_short", variable::cuda_mask, mask,
                                         fmt::format("is misread: CUDA takes {} as one number", shown(entry)),
                                         fmt::format("set {}={}", variable::cuda_mask, intended_list(mask))));
        listed.push_back(*device);
    }
    return listed;
}

/// Whether CUDA counts these cards in bus order.
bool read_cuda_order(const Node& node, const Environment& environment, const std::vector<int>& cards, View& view) {
    const auto order = environment.get(variable::cuda_order).value_or("FASTEST_FIRST");
    if (order != "FASTEST_FIRST" && order != "PCI_BUS_ID")
        view.failure = trap("order_unreadable", variable::cuda_order, order,
                            "keeps CUDA from starting: it knows PCI_BUS_ID and FASTEST_FIRST, in upper case only",
                            "set CUDA_DEVICE_ORDER=PCI_BUS_ID");
    const auto like_first = [&](int card) { return node.cards[card].device_id == node.cards[cards[0]].device_id; };
    return order == "PCI_BUS_ID" || std::ranges::all_of(cards, like_first);
}

std::vector<DeviceId> open_leaves(const Node& node, const std::vector<DeviceId>& devices) {
    std::vector<DeviceId> leaves;
    for (const auto device : devices)
        for (const auto leaf : node.leaves(device))
            if (node.access(leaf) == Access::open) add_once(leaves, leaf);
    return leaves;
}

std::vector<DeviceId> cuda_devices(const Node& node, const Environment& /*environment*/) {
    return transformed(cuda_cards(node), [](int card) { return DeviceId{card}; });
}

/// Those of `leaves` that one process can be shown together. From R570 that is whole cards and one compute instance
/// of each GPU instance; before it, one instance and nothing beside it.
std::vector<DeviceId> shown_together(const Node& node, const std::vector<DeviceId>& leaves) {
    constexpr int several_instances_from = 570;
    std::vector<DeviceId> together;
    for (const auto leaf : leaves) {
        const auto& card = node.card(leaf);
        if (leaf.part >= 0 && card.driver_release < several_instances_from) return {leaf};
        const auto is_sibling = [&](DeviceId other) {
            return leaf.part >= 0 && other.card == leaf.card &&
                   card.parts.at(other.part).gpu_instance == card.parts[leaf.part].gpu_instance;
        };
        if (std::ranges::none_of(together, is_sibling)) together.push_back(leaf);
    }
    return together;
}

void note_numbered_mig_names(const Node& node, const std::vector<DeviceId>& leaves, View& view) {
    constexpr int own_uuids_from = 470;
    const auto is_undocumented = [&](DeviceId leaf) {
        return node.card(leaf).driver_release >= own_uuids_from && holds(node.identity(leaf).uuid, '/');
    };
    if (view.unresolved.empty() && std::ranges::any_of(leaves, is_undocumented))
        view.notes.emplace_back(
            "MIG instances are named MIG-GPU-<uuid>/<gi>/<ci>, which NVIDIA documents only for drivers before R470; "
            "for their own UUIDs, pass the output of `tilebind snapshot --live` as --node");
}

void show_cuda(const Node& node, const Environment& environment, View& view) {
    const auto cards = cuda_cards(node);
    if (cards.empty()) return;
    const auto all = cuda_devices(node, environment);
    const auto mask = environment.get(variable::cuda_mask);
    const auto listed = mask ? read_cuda_mask(node, cards, *mask, view) : all;
    if (mask == "")
        view.findings.push_back(
            trap("mask_empty", variable::cuda_mask, "", "hides every NVIDIA GPU", "unset it to see them all"));

    if (!read_cuda_order(node, environment, cards, view) && !listed.empty() && !is_uuid_entry(mask.value_or(""))) {
        view.order_known = false;
        view.devices_known = view.devices_known && listed.size() == cards.size();
        view.findings.push_back(
            {"order_unknown",
             "the NVIDIA cards differ and CUDA numbers them fastest first, so their order is unknown; "
             "the bus order is shown",
             "set CUDA_DEVICE_ORDER=PCI_BUS_ID, or list UUIDs in CUDA_VISIBLE_DEVICES", variable::cuda_order});
    }

    const auto leaves = open_leaves(node, listed);
    hide_rest(view, open_leaves(node, all), leaves, variable::cuda_mask);
    const auto together = shown_together(node, leaves);
    hide_rest(view, leaves, together, one_mig_instance);
    for (const auto leaf : together) view.devices.push_back(gpu_device(leaf, Backend::cuda, {leaf}));
    note_numbered_mig_names(node, leaves, view);
}

void write_cuda_mask(const MaskJob& job, Variables& variables) {
    const auto& node = job.style.node;
    const auto& leaves = job.leaves;
    const bool mig = std::ranges::any_of(leaves, [](DeviceId leaf) { return leaf.part >= 0; });
    if (mig && shown_together(node, leaves).size() < leaves.size())
        refuse(
            "CUDA shows a process one MIG instance, or from driver R570 one of each GPU instance, so {} cannot be "
            "shown together; give each rank one instance, with --see own",
            joined_names(leaves, ", "));
    for (const auto leaf : leaves)
        if (mig && node.identity(leaf).uuid.empty())
            refuse("under MIG, {} has no known UUID to select it by; turn on the driver's persistence mode",
                   leaf.name());
    if (job.mask_all || leaves.size() < job.counted.size() || mig || job.style.environment.has(variable::cuda_mask))
        variables.emplace_back(variable::cuda_mask, job.uuids_or_numbers(mig || job.wants_uuids(variable::cuda_mask)));
    variables.emplace_back(variable::cuda_order, "PCI_BUS_ID");
}

std::optional<std::string> cuda_effect(const ExplainedView& at, std::string_view name) {
    if (name == variable::cuda_order)
        return at.view.order_known ? "CUDA counts the cards in bus order" : "CUDA counts the cards fastest first";
    if (name != variable::cuda_mask) return std::nullopt;
    return at.view.unresolved.empty() ? at.hides(name) : "names MIG instances by UUIDs that only NVML knows";
}

}  // namespace

std::vector<int> cuda_cards(const Node& node) { return open_cards(node, Vendor::nvidia); }

const Runtime cuda_runtime{
    .backend = Backend::cuda,
    .mask = variable::cuda_mask,
    .keeps_mask_order = true,
    .counted = cuda_devices,
    .show = show_cuda,
    .write = write_cuda_mask,
    .effect = cuda_effect,
    .hwloc_number = [](const Node& node, DeviceId device) { return place_in(cuda_devices(node, {}), device); },
};

}  // namespace tilebind
