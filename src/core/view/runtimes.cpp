#include "view/runtimes.hpp"

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {

Device gpu_device(DeviceId id, Backend backend, std::vector<DeviceId> leaves) {
    Device device;
    device.name = id.name();
    device.id = id;
    device.backend = backend;
    device.leaves = std::move(leaves);
    return device;
}

void require_on_node(const Node& node, const Device& device) {
    if (!device.id) return;
    const auto card = device.id->whole_card();
    if (!node.has(card) || (!device.pci.empty() && device.pci != node.card(card).pci))
        fail(ErrorKind::not_found, "{} is a device of another node; use one from this node's view", device.name);
}

void hide_rest(View& view, const std::vector<DeviceId>& all, const std::vector<DeviceId>& kept, std::string_view by) {
    if (all == kept) return;
    for (const auto device : all)
        if (!holds(kept, device)) view.hidden.push_back({device, std::string(by)});
}

Finding trap(std::string kind, const char* name, std::string_view value, std::string_view message, std::string fix) {
    return {std::move(kind), fmt::format("{}={} {}", name, shown(value), message), std::move(fix), name};
}

std::vector<std::string_view> driver_split(std::string_view text, char separator) {
    auto pieces = split(text, separator);
    if (text.ends_with(separator)) pieces.pop_back();
    return pieces;
}

std::vector<DeviceId> hidden_by(const View& view, std::string_view by) {
    return transformed(filtered(view.hidden, [&](const Hidden& one) { return one.by == by; }), &Hidden::id);
}

std::string intended_list(std::string_view typed) {
    const auto text = substituted(without(typed, "\"'[]()"), " \t\r\n;:", ',');
    std::vector<std::string> entries;
    for (const auto entry : split_nonempty(text, ',')) {
        const auto ends = split(entry, '-');
        const auto first = whole_number(ends.front());
        const auto last = whole_number(ends.back());
        if (ends.size() <= 2 && first && last && *last < limits::devices) {
            for (int number = *first; number <= *last && entries.size() < limits::devices; ++number)
                entries.push_back(std::to_string(number));
        } else if (entry.find_first_not_of("0123456789.") == std::string_view::npos) {
            entries.emplace_back(entry);
        }
    }
    return entries.empty() ? "0" : joined(entries, ",");
}

}  // namespace tilebind
