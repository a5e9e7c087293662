#include "show/verdicts.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"

namespace tilebind {
namespace {

using Document = nlohmann::ordered_json;

Document unless_empty(const std::string& text) { return text.empty() ? Document() : Document(text); }

std::string one_line(const Document& json) {
    return json.dump(-1, ' ', false, Document::error_handler_t::replace) + '\n';
}

/// Those that it was told to use, or else all that it is shown.
std::optional<std::vector<DeviceId>> devices_of(const Placement& placement) {
    return placement.assigned.empty() ? placement.visible : placement.assigned;
}

Document placement_object(const Node& node, const Placement& placement) {
    Document json{{"rank", placement.rank}, {"devices", nullptr}};
    if (const auto devices = devices_of(placement)) {
        json["devices"] = Document::array();
        for (const auto device : *devices)
            json["devices"].push_back({{"name", device.name()}, {"pci", unless_empty(node.card(device).pci)}});
    }
    json["cpus"] = unless_empty(placement.cpus.list());
    json["memory"] = unless_empty(placement.bound_memory.list());
    json["nic"] = unless_empty(placement.nic);
    return json;
}

}  // namespace

std::string line_verdict_text(const LineVerdict& verdict) {
    auto text = verdict_text(verdict);
    if (!verdict.launcher.empty()) text.insert(0, fmt::format("read as a line of {}\n", verdict.launcher));
    if (verdict.better.empty()) return text;
    const bool sound = verdict.findings.empty() && verdict.not_judged.empty();
    return text + fmt::format("{}: {}\n", sound ? "with tilebind" : "better", printable(verdict.better));
}

std::string line_verdict_json(const LineVerdict& verdict) {
    auto json = Document::parse(verdict_json(verdict));
    json["launcher"] = unless_empty(verdict.launcher);
    json["better"] = unless_empty(verdict.better);
    for (const auto& placement : verdict.sample_placements)
        json["placements"].push_back(placement_object(verdict.sample_node, placement));
    return one_line(json);
}

}  // namespace tilebind
