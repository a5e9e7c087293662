#include "show/verdicts.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "predict/read_launch.hpp"
#include "show/json.hpp"
#include "show/json_values.hpp"
#include "show/tables.hpp"

namespace tilebind {
namespace {

/// Those that it was told to use, or else all that it is shown.
std::optional<std::vector<DeviceId>> devices_of(const Placement& placement) {
    return placement.assigned.empty() ? placement.visible : placement.assigned;
}

Json list_or_null(const Node& node, const std::optional<std::vector<DeviceId>>& devices) {
    return devices ? devices_list(node, *devices) : Json();
}

std::optional<std::vector<DeviceId>> in_use(const RunningLaunch& launch, std::size_t worker) {
    const auto& use = launch.uses[worker];
    if (!use) return std::nullopt;
    const auto& judged = launch.verdict.sample_placements[worker].assigned;
    return use->devices.empty() || judged.empty() ? use->devices : judged;
}

Json placement_object(const Node& node, const Placement& placement) {
    Json json{{"rank", placement.rank}, {"devices", list_or_null(node, devices_of(placement))}};
    json["cpus"] = text_or_null(placement.cpus.list());
    json["memory"] = text_or_null(placement.bound_memory.list());
    json["nic"] = text_or_null(placement.nic);
    return json;
}

Json launch_object(const LineVerdict& verdict) {
    auto json = Json::parse(verdict_json(verdict));
    json["launcher"] = text_or_null(verdict.launcher);
    json["better"] = text_or_null(verdict.better);
    json["placements"] = transformed(verdict.sample_placements,
                                     [&](const Placement& one) { return placement_object(verdict.sample_node, one); });
    json["line"] = verdict.line > 0 ? Json(verdict.line) : Json();
    json["command"] = text_or_null(verdict.command);
    return json;
}

/// Adds what is said of a launch to what is said of all.
void add_launch(Json verdict, std::size_t number, Json& all) {
    for (auto& finding : verdict["findings"]) finding["launch"] = number;
    for (const char* key : {"findings", "notes", "not_judged"})
        for (const auto& item : verdict[key])
            if (!holds(all[key], item)) all[key].push_back(item);
}

}  // namespace

std::string line_verdict_text(const LineVerdict& verdict) {
    const auto place = verdict.line > 0 ? fmt::format("line {}: ", verdict.line) : "";
    if (verdict.ranks == 0) return place + "not judged\n";
    auto text = verdict_text(verdict);
    if (!verdict.launcher.empty())
        text.insert(0, place + (verdict.launcher == no_launcher.title
                                    ? "read as a command with no launcher\n"
                                    : fmt::format("read as a line of {}\n", verdict.launcher)));
    if (verdict.better.empty()) return text;
    const bool sound = verdict.findings.empty() && verdict.not_judged.empty();
    return text + fmt::format("{}: {}\n", sound ? "with tilebind" : "better", printable(verdict.better));
}

const LineVerdict& foremost_launch(const ScriptVerdict& script) {
    const auto merit = [](const LineVerdict& one) { return std::pair(!one.findings.empty(), one.ranks > 0); };
    return *std::ranges::max_element(script.launches, {}, merit);
}

std::string script_verdict_json(const ScriptVerdict& script) {
    auto json = launch_object(foremost_launch(script));
    if (script.launches[0].command.empty()) return dumped(json);
    json["findings"] = json["not_judged"] = Json::array();
    json["notes"] = script.notes;
    for (const auto& launch : script.launches) {
        auto own = launch_object(launch);
        add_launch(own, json["launches"].size(), json);
        json["launches"].push_back(std::move(own));
    }
    return dumped(json);
}

std::string process_table(const RunningLaunch& launch) {
    std::vector<std::vector<std::string>> rows{
        {"pid", "rank", "command", "devices", "in use", "cpus", "threads", "memory", "nic"}};
    for (std::size_t i = 0; i < launch.workers.size(); ++i) {
        const auto& worker = launch.workers[i];
        const auto& placement = launch.verdict.sample_placements[i];
        const auto& devices = launch.shown[i];
        const auto used = in_use(launch, i);
        auto memory = launch.memory_policies[i].empty() ? "?" : launch.memory_policies[i];
        if (!placement.bound_memory.empty()) memory += ':' + placement.bound_memory.list();
        rows.push_back({std::to_string(worker.process.pid), std::to_string(placement.rank), worker.process.name,
                        devices ? joined_names(*devices) : "?", used ? joined_names(*used) : "?", placement.cpus.list(),
                        std::to_string(worker.process.threads), memory, worker.environment ? placement.nic : "?"});
        std::ranges::replace(rows.back(), std::string(), std::string("-"));
    }
    if (std::ranges::none_of(launch.uses, [](const auto& use) { return use.has_value(); }))
        for (auto& row : rows) row.erase(row.begin() + 4);
    return aligned(std::move(rows));
}

std::string processes_json(const RunningLaunches& running) {
    const auto list = Json::array();
    Json json{
        {"processes", list}, {"findings", list}, {"launches", list}, {"notes", running.notes}, {"not_judged", list}};
    for (const auto& launch : running.launches) {
        const auto number = json["launches"].size();
        for (std::size_t i = 0; i < launch.workers.size(); ++i) {
            const auto& worker = launch.workers[i];
            Json process{{"pid", worker.process.pid},
                         {"command", worker.process.name},
                         {"launch", number},
                         {"local_rank", worker.rank ? Json(worker.rank->local) : Json()}};
            process.update(placement_object(launch.verdict.sample_node, launch.verdict.sample_placements[i]));
            process["devices"] = list_or_null(launch.verdict.sample_node, launch.shown[i]);
            process["in_use"] = list_or_null(launch.verdict.sample_node, in_use(launch, i));
            process["memory_policy"] = text_or_null(launch.memory_policies[i]);
            process["threads"] = worker.process.threads;
            json["processes"].push_back(std::move(process));
        }
        add_launch(Json::parse(verdict_json(launch.verdict)), number, json);
        const auto& first = launch.workers.front();
        json["launches"].push_back({{"launcher", first.rank ? Json(first.rank->launcher) : Json()},
                                    {"pid", first.launcher > 0 ? Json(first.launcher) : Json()},
                                    {"ranks", launch.verdict.ranks},
                                    {"not_judged", launch.verdict.not_judged}});
    }
    return dumped(json);
}

}  // namespace tilebind
