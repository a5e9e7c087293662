#include "tilebind/names.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "tilebind/filter.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

/// Cards and their parts.
std::vector<DeviceId> identified_devices(const Node& node) {
    std::vector<DeviceId> devices;
    for (int card = 0; card < count_of(node.cards); ++card)
        for (int part = -1; part < count_of(node.cards[card].parts); ++part) devices.push_back({card, part});
    return devices;
}

/// The names in the node's capture or, without any, those that hwloc gives under COMPOSITE with no mask.
std::vector<std::string> hwloc_names(const Node& node, DeviceId device) {
    auto found = node.identity(device).aliases;
    const auto vendor = node.card(device).vendor;
    const auto prefix = facts_of(vendor).hwloc_prefix;
    const auto has_prefix = [&](const std::string& alias) { return alias.starts_with(prefix); };
    for (const auto other : identified_devices(node))
        if (std::ranges::any_of(node.identity(other).aliases, has_prefix)) return found;

    if (const auto number = runtime_of(vendor).hwloc_number(node, device))
        found.push_back(std::string(prefix) + *number);
    return found;
}

[[noreturn]] void no_such_device(const Node& node, std::string_view text) {
    const auto leaves = node.leaves();
    if (leaves.empty()) fail(ErrorKind::not_found, "{} names nothing: this node has no GPU", shown(text));
    fail(ErrorKind::not_found, "{} names no device of this node, which has {} to {}; `tilebind ls` lists them",
         shown(text), leaves.front().name(), leaves.back().name());
}

/// ROCm's order, where it is not recorded, is assumed with a note.
bool has_known_ordinals(const View& view, const Device& root) {
    return view.devices_known && (view.order_known || root.backend == Backend::hip);
}

DeviceId by_filter(const View& view, std::string_view text) {
    require_parsed(view);
    const auto& device = select_device(view, text);
    if (!device.id) fail(ErrorKind::not_found, "{} selects {}, which is no GPU", shown(text), device.name);
    if (!has_known_ordinals(view, device))
        refuse("{} counts in an order that cannot be known here; use a name such as gpu0{}{}", shown(text),
               view.findings.empty() ? "" : ": ", findings_in_words(view));
    return *device.id;
}

/// Whether the text has the form of an hwloc name or a UUID, so that it is unknown rather than malformed.
bool looks_like_a_name(const std::string& text) {
    const auto stem = text.substr(0, text.find_first_of("0123456789"));
    if (holds(text, ':')) return false;
    if (stem != text && (holds(std::array{"cuda", "opencl", "card", "renderd"}, stem) ||
                         holds(vendor_facts, stem, &VendorFacts::hwloc_prefix)))
        return true;
    constexpr std::size_t shortest_uuid = 16;
    const auto digits = bare_uuid(text);
    return text.starts_with("gpu-") || text.starts_with("mig-") ||
           (digits.size() >= shortest_uuid && digits.find_first_not_of("0123456789abcdef") == std::string::npos);
}

bool is_filter_shaped(std::string_view text) {
    const auto word = lower(text);
    if (normal_pci_address(text) || looks_like_a_name(word)) return false;
    return holds(text, ':') || holds(text, ',') || all_digits(text) || enum_named<Backend>(word) ||
           enum_named<DeviceType>(word);
}

/// The members of "0-3", "gpu0-gpu2" or "gpu0-2"; empty for anything else.
std::vector<std::string> expand_range(std::string_view entry) {
    const auto text = lower(entry);
    const auto ends = split(text, '-');
    if (ends.size() != 2) return {};
    const std::string_view prefix = text.starts_with("gpu") ? "gpu" : "";
    const auto number = [&](std::string_view end) {
        return whole_number(end.substr(end.starts_with(prefix) ? prefix.size() : 0));
    };
    const auto first = number(ends[0]);
    const auto last = number(ends[1]);
    std::vector<std::string> members;
    if (first && last)
        for (int i = *first; i <= std::min(*last, limits::devices); ++i)
            members.push_back(fmt::format("{}{}", prefix, i));
    return members;
}

}  // namespace

DeviceId resolve(const Node& node, const View& view, std::string_view text) {
    text = trim(text);
    if (const auto id = parse_device_name(node, text)) {
        if (!node.has(*id)) no_such_device(node, text);
        return *id;
    }
    const auto pci = normal_pci_address(text);
    const auto lowered = lower(text);
    const auto uuid = bare_uuid(text);
    for (const auto device : identified_devices(node)) {
        if (pci == node.card(device).pci || (!uuid.empty() && uuid == bare_uuid(node.identity(device).uuid)))
            return device;
        for (const auto& alias : hwloc_names(node, device))
            if (lower(alias) == lowered) return device;
    }
    if (pci || looks_like_a_name(lowered)) no_such_device(node, text);
    if (holds(text, '.') && parse_device_name("gpu" + lowered))
        refuse("{} is a mask entry, whose meaning depends on the hierarchy; write gpu{}", shown(text), lowered);
    if (!is_filter_shaped(text))
        refuse("{} is no device name; give one like gpu0.1, level_zero:gpu:1, 0000:18:00.0 or ze0.1, or a UUID",
               shown(text));
    return by_filter(view, text);
}

const Device& shown_device(const Node& node, const View& view, std::string_view text) {
    text = trim(text);
    for (const auto& device : view.devices)
        if (device.name == text) return device;
    if (is_filter_shaped(text)) return select_device(view, text);
    const auto id = resolve(node, view, text);
    const auto* device = find_device(view, id);
    if (device == nullptr) fail(ErrorKind::not_found, "{}", why_not_shown(view, id));
    return *device;
}

const Device& shown_device(const Node& node, const View& view, const Device& device) {
    require_on_node(node, device);
    // Intel's GPUs may show through two backends, under one name.
    const auto* root = first_where(
        view.devices, [&](const Device& one) { return one.name == device.name && one.backend == device.backend; });
    if (root != nullptr) return *root;
    if (!device.id)
        fail(ErrorKind::not_found, "{} is no device of this view; use one that it lists, such as a root device",
             device.name);
    return shown_device(node, view, device.name);
}

std::vector<DeviceId> resolve_list(const Node& node, const View& view, std::string_view text) {
    std::vector<DeviceId> devices;
    for (const auto piece : split(text, ',')) {
        const auto entry = trim(piece);
        auto members = expand_range(entry);
        if (members.empty() && !entry.empty()) members.emplace_back(entry);
        for (const auto& member : members) add_once(devices, resolve(node, view, member));
    }
    if (devices.empty()) refuse("the device list {} is empty; write it as gpu0,gpu1.1", shown(text));
    return devices;
}

std::vector<Name> names(const Node& node, const View& view, DeviceId device) {
    std::vector<Name> all{{"tilebind", device.name()}};
    if (device.slice >= 0) return all;
    if (device.part < 0 && !node.card(device).pci.empty()) all.push_back({"pci", node.card(device).pci});
    if (const auto& uuid = node.identity(device).uuid; !uuid.empty()) all.push_back({"uuid", uuid});
    for (auto& alias : hwloc_names(node, device)) all.push_back({"hwloc", std::move(alias)});
    for (const auto& root : view.devices) {
        if (root.id != device || !has_known_ordinals(view, root)) continue;
        for (const bool with_backend : {true, false})
            for (const bool with_type : {true, false})
                all.push_back({"filter", *filter_string(view, root, with_backend, with_type)});
    }
    return all;
}

}  // namespace tilebind
