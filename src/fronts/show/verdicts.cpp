#include "show/verdicts.hpp"

#include <map>
#include <set>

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
    json["replaces"] = text_or_null(verdict.replaced);
    json["advice"] = text_or_null(verdict.advice);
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

std::string verdict_words(const LineVerdict& verdict) {
    if (verdict.ranks == 0) return "not judged\n";
    if (verdict.launcher.empty()) return verdict_text(verdict);
    const auto reading =
        verdict.launcher == no_launcher.title ? "a command with no launcher" : "a line of " + verdict.launcher;
    return fmt::format("read as {}\n{}", reading, verdict_text(verdict));
}

std::string heading_of(const std::set<int>& lines) {
    constexpr std::size_t most_named = 16;
    if (lines.contains(0)) return "";
    const std::vector named(lines.begin(),
                            std::next(lines.begin(), static_cast<int>(std::min(lines.size(), most_named))));
    const auto more = lines.size() > most_named ? fmt::format(" and {} more", lines.size() - most_named) : "";
    return fmt::format("line{} {}{}: ", lines.size() > 1 ? "s" : "", fmt::join(named, ", "), more);
}

/// The verdict that these launches share, and how to mend each.
std::string shared_verdict_text(const std::vector<const LineVerdict*>& launches) {
    std::set<int> lines;
    for (const auto* launch : launches) lines.insert(launch->line);
    auto text = heading_of(lines) + verdict_words(*launches.front());
    std::vector<std::string> advice;
    for (const auto* launch : launches) {
        // It is printed as it is to be pasted, so with its own newlines and tabs.
        if (!launch->better.empty())
            text += fmt::format("{}better: {}\n", lines.size() > 1 ? heading_of({launch->line}) : "", launch->better);
        if (!launch->advice.empty()) add_once(advice, launch->advice);
    }
    for (const auto& words : advice) text += fmt::format("advice: {}\n", words);
    return text;
}

}  // namespace

std::string script_verdict_text(const ScriptVerdict& script, const std::string& picture) {
    std::vector<std::vector<const LineVerdict*>> equals;
    std::map<std::string, std::size_t> places;
    for (const auto& launch : script.launches) {
        const auto place = places.try_emplace(verdict_words(launch), equals.size()).first->second;
        if (place == equals.size()) equals.emplace_back();
        equals[place].push_back(&launch);
    }
    const auto* foremost = &foremost_launch(script);
    return joined(equals, "\n", [&](const auto& launches) {
        return (holds(launches, foremost) ? picture : "") + shared_verdict_text(launches);
    });
}

std::vector<std::string> script_notes(const ScriptVerdict& script) {
    std::vector<std::string> notes;
    std::set<std::string> said;
    for (const auto& launch : script.launches)
        for (const auto& note : launch.notes) {
            if (said.contains(note)) continue;
            said.insert(note);
            notes.push_back(script.launches.size() > 1 ? heading_of({launch.line}) + note : note);
        }
    append(notes, script.notes);
    return notes;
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
