#include "show/json.hpp"

#include "base/lists.hpp"
#include "show/json_values.hpp"
#include "tilebind/filter.hpp"

namespace tilebind {
namespace {

Json object_of(const Variables& variables) {
    auto object = Json::object();
    for (const auto& [name, value] : variables) object[name] = value;
    return object;
}

Json share_object(const Node& node, const Share& share) {
    return {{"rank", share.rank},
            {"devices", devices_list(node, share.devices)},
            {"cpus", share.cpus.list()},
            {"keep_cpus", share.keep_cpus},
            {"ccl_cpus", text_or_null(share.ccl_cpus.list())},
            {"memory", text_or_null(share.memory.list())},
            {"memory_policy", name_of(share.memory_policy)},
            {"nic", text_or_null(share.nic)},
            {"nics", share.nics},
            {"threads", share.threads},
            {"threads_by", name_of(share.threads_by)},
            {"env", object_of(share.env)},
            {"unset", share.unset}};
}

Json node_label(const Node& node) { return {{"name", node.name}, {"is_model", node.is_model}}; }

Json plan_object(const Node& node, const Plan& plan) {
    return {{"node", node_label(node)},
            {"ranks", transformed(plan.ranks, [&](const Share& share) { return share_object(node, share); })},
            {"notes", plan.notes}};
}

Json device_object(const Node& node, const View& view, const Device& device) {
    Json json{{"name", device.name},
              {"pci", nullptr},
              {"filter", nullptr},
              {"is_component", device.is_component},
              {"ordinals", nullptr}};
    if (const auto numbers = ordinals(view, device)) {
        json["filter"] = *filter_string(view, device);
        json["ordinals"] = {{"overall", numbers->overall},
                            {"backend", numbers->backend},
                            {"type", numbers->type},
                            {"backend_and_type", numbers->backend_and_type}};
    }
    json["sub_devices"] =
        transformed(device.sub_devices, [&](const Device& part) { return device_object(node, view, part); });
    json["is_composite"] = device.is_composite;
    json["backend"] = name_of(device.backend);
    json["type"] = name_of(device.type);
    json["platform"] = device.platform;
    if (!device.id) return json;
    const auto& card = node.card(*device.id);
    json["pci"] = text_or_null(card.pci);
    json["uuid"] = text_or_null(device.id->slice < 0 ? node.identity(*device.id).uuid : "");
    json["vendor"] = name_of(card.vendor);
    json["model"] = text_or_null(card.model);
    json["integrated"] = card.integrated;
    json["local_cpus"] = card.cpus.list();
    return json;
}

Json findings_list(const std::vector<Finding>& findings) {
    return transformed(findings, [](const Finding& finding) {
        Json json{{"kind", finding.kind}, {"ranks", finding.ranks}, {"message", finding.message}, {"fix", finding.fix}};
        if (!finding.variable.empty()) json["variable"] = finding.variable;
        if (!finding.hosts.empty()) json["hosts"] = finding.hosts;
        if (!finding.devices.empty()) json["devices"] = transformed(finding.devices, &DeviceId::name);
        if (!finding.cpus.empty()) json["cpus"] = finding.cpus.list();
        return json;
    });
}

Json view_object(const Node& node, const View& view) {
    const auto hidden = [](const Hidden& one) { return Json{{"name", one.id.name()}, {"by", one.by}}; };
    const auto composite = [&](const Device& card) {
        return Json{{"name", card.name},
                    {"components", transformed(component_devices(view, card), &Device::name)},
                    {"is_composite", card.is_composite}};
    };
    return {
        {"node", node_label(node)},
        {"devices", transformed(view.devices, [&](const Device& device) { return device_object(node, view, device); })},
        {"composites", transformed(view.composites, composite)},
        {"hidden", transformed(view.hidden, hidden)},
        {"hierarchy", view.hierarchy && view.hierarchy_known ? Json(name_of(*view.hierarchy)) : Json()},
        {"hierarchy_known", view.hierarchy_known},
        {"order_known", view.order_known},
        {"findings", findings_list(view.findings)},
        {"notes", view.notes}};
}

}  // namespace

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json devices_list(const Node& node, const std::vector<DeviceId>& devices) {
    return transformed(devices, [&](DeviceId device) {
        return Json{{"name", device.name()}, {"pci", text_or_null(node.card(device).pci)}};
    });
}

std::string plan_json(const Node& node, const Plan& plan) { return dumped(plan_object(node, plan)); }
std::string share_json(const Node& node, const Share& share) { return dumped(share_object(node, share)); }
std::string view_json(const Node& node, const View& view) { return dumped(view_object(node, view)); }

std::string device_json(const Node& node, const View& view, const Device& device) {
    return dumped(device_object(node, view, device));
}

std::string export_json(const Node& node, const Plan& plan, std::string_view launcher, const std::string& text) {
    auto json = plan_object(node, plan);
    json["for"] = launcher;
    json["text"] = text;
    return dumped(json);
}

std::string name_json(const Node& node, const View& view, DeviceId device, const std::vector<Name>& spelled,
                      const Variables& isolating) {
    const auto* in_view = find_device(view, device);
    Device unseen;
    unseen.name = device.name();
    unseen.id = device;
    unseen.backend = backend_of(node.card(device).vendor);
    auto json = device_object(node, view, in_view != nullptr ? *in_view : unseen);
    json["visible"] = in_view != nullptr;
    json["names"] = transformed(names(node, view, device), [](const Name& name) {
        return Json{{"scheme", name.scheme}, {"name", name.text}};
    });
    for (const auto& spelling : spelled) json[spelling.scheme] = spelling.text;
    json["env"] = object_of(isolating);
    return dumped(json);
}

std::string explanation_json(const Explanation& explanation, const std::vector<Setting>& settings) {
    const auto setting = [](const Setting& one) {
        return Json{{"name", one.name},
                    {"value", one.value ? Json(*one.value) : Json()},
                    {"source", one.origin()},
                    {"overruled_by", text_or_null(one.overruled_by)}};
    };
    const auto effect = [](const Effect& one) {
        return Json{{"name", one.variable}, {"value", one.value}, {"effect", one.effect}};
    };
    return dumped({{"variables", transformed(explanation.variables, effect)},
                   {"findings", findings_list(explanation.findings)},
                   {"settings", transformed(settings, setting)}});
}

std::string verdict_json(const JobVerdict& verdict) {
    return dumped({{"findings", findings_list(verdict.findings)},
                   {"ranks", verdict.ranks},
                   {"hosts", verdict.hosts},
                   {"damaged_lines", verdict.damaged_lines},
                   {"missing_ranks", verdict.missing_ranks},
                   {"notes", verdict.notes},
                   {"not_judged", verdict.not_judged}});
}

std::string health_json(const Health& health) {
    return dumped({{"findings", findings_list(health.findings)}, {"notes", health.notes}});
}

std::string info_json(const DeviceInfo& info) {
    Json json{{"name", info.name}, {"vendor", name_of(info.vendor)}, {"intel", Json::object()}};
    for (const auto& [key, text] : {std::pair("model", info.model), {"uuid", info.uuid}, {"pci", info.pci}})
        if (!text.empty()) json[key] = text;
    if (info.memory_bytes) json["memory"] = *info.memory_bytes;
    for (const auto& entry : info.intel)
        std::visit([&](const auto& value) { json["intel"][std::string(entry.descriptor->key)] = value; }, entry.value);
    json["notes"] = info.notes;
    return dumped(json);
}

std::string comparison_json(const Node& node, const View& predicted, const LiveView& live,
                            const std::vector<std::string>& differences) {
    return dumped({{"match", differences.empty()},
                   {"differences", differences},
                   {"predicted", view_object(node, predicted)},
                   {"live", view_object(live.node, live.view)}});
}

std::string valid_utf8(const std::string& text) { return Json::parse(dumped(text)); }

}  // namespace tilebind
