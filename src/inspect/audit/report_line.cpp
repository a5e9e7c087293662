// The report format, which docs/formats.md describes.
#include "audit/report_line.hpp"

#include <climits>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/nics.hpp"
#include "node/switches.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace {

using Line = nlohmann::ordered_json;
constexpr std::string_view report_start = R"({"tilebind_report":)";
constexpr std::string_view placement_key = R"("placement":)";
constexpr std::string_view node_key = R"("node":)";

/// One CPU of each NUMA node and socket that `cpus` touches, which is as far from everything as they are.
CpuSet representatives(const Node& node, const CpuSet& cpus) {
    CpuSet few;
    for (const auto& memory : node.memories)
        if (memory.cpus.intersects(cpus)) few.insert((memory.cpus & cpus).first());
    for (const auto& core : node.cores)
        if (core.cpus.intersects(cpus) && !node.sockets(few).contains(core.socket))
            few.insert((core.cpus & cpus).first());
    return few.list().size() < cpus.list().size() ? few : cpus;
}

/// Only what an audit reads. Hosts of one kind then give the same text.
Node slimmed(Node node) {
    node.name.clear();
    node.caveat.clear();
    node.site.clear();
    node.links.clear();
    node.tcp_interfaces.clear();
    node.offline_cpus = node.offline_siblings = {};
    for (auto& memory : node.memories) memory = {memory.id, memory.cpus, memory.kind, 0, {}};
    // A picture needs only to tell switches apart or, where there is none, host bridges.
    std::vector<std::string> branches;
    const auto numbered = [&](const Bridges& bridges) {
        if (bridges.empty()) return Bridges{};
        const bool has_switch = !switch_of(bridges).empty();
        const auto name = has_switch ? switch_of(bridges) : bridges.front();
        add_once(branches, name);
        const auto number = std::to_string(index_of(branches, name));
        return has_switch ? Bridges{"", "", number} : Bridges{number};
    };
    for (auto& card : node.cards) {
        Card slim;
        slim.access = card.access;
        slim.vendor = card.vendor;
        slim.device_id = card.is_max_series() ? card.device_id : 0;
        slim.integrated = card.integrated;
        slim.cpus = card.cpus;
        slim.bridges = numbered(card.bridges);
        for (const auto& part : card.parts) slim.parts.emplace_back().access = part.access;
        card = std::move(slim);
    }
    const auto usable = usable_nics(node);
    std::vector<Nic> nics;
    for (int index = 0; index < count_of(node.nics); ++index) {
        const auto& nic = node.nics[index];
        if (holds(usable, index) || (nic.fabric != Fabric::ethernet && nic_fault(nic).empty()))
            nics.push_back({nic.name, "", 1, Fabric::ethernet, "", representatives(node, nic.cpus),
                            holds(usable, index), numbered(nic.bridges)});
    }
    node.nics = std::move(nics);
    return node;
}

/// The line should fit one atomic write to a pipe, and launchers' buffers. Switches go first, since no rule needs them.
std::string node_text(const Node& whole) {
    constexpr std::size_t most_bytes = 1600;
    auto node = slimmed(whole);
    if (auto text = to_snapshot(node, true); text.size() <= most_bytes) return text;
    for (auto& card : node.cards) card.bridges.clear();
    for (auto& nic : node.nics) nic.bridges.clear();
    if (auto text = to_snapshot(node, true); text.size() <= most_bytes) return text;
    // Nor does a rule need the caches, of which a node may have dozens.
    for (auto& core : node.cores) core.cache = core.socket;
    if (auto text = to_snapshot(node, true); text.size() <= most_bytes) return text;
    // Some GPUs bring dozens of NUMA nodes.
    std::erase_if(node.memories, [](const Memory& memory) { return memory.kind == MemoryKind::other; });
    return to_snapshot(node, true);
}

Line placement_json(const Placement& placement, const std::string& memory_policy) {
    Line json{{"cpus", placement.cpus.list()},
              {"memory_policy", memory_policy},
              {"visible", placement.visible ? Line(joined_names(*placement.visible)) : Line()},
              {"roots", placement.roots}};
    const auto add = [&](const char* key, const std::string& text) {
        if (!text.empty()) json[key] = text;
    };
    add("memory", placement.bound_memory.list());
    add("assigned", joined_names(placement.assigned));
    add("job_devices", joined_names(placement.job_devices));
    add("denied", joined_names(placement.denied));
    // A list of very many NICs would not fit.
    constexpr std::size_t most_nic_bytes = 120;
    if (placement.nic.size() <= most_nic_bytes || !holds(placement.nic, ',')) add("nic", placement.nic);
    if (placement.uses_oneccl) json["oneccl"] = true;
    if (placement.threads > 0) json["threads"] = placement.threads;
    if (placement.thread_variable != Placement{}.thread_variable) json["thread_variable"] = placement.thread_variable;
    if (placement.shares_cores) json["shares_cores"] = true;
    if (placement.uses_mps) json["mps"] = true;
    if (placement.nic_by_numa) json["nic_by_numa"] = true;
    if (placement.cpu_only) json["cpu_only"] = true;
    return json;
}

/// These objects are flat, so one that nests is damaged and is not worth parsing.
nlohmann::json parse_flat(std::string_view text) {
    const auto openings = std::ranges::count_if(text, [](char c) { return c == '[' || c == '{'; });
    return openings > limits::nesting ? nlohmann::json() : nlohmann::json::parse(text, nullptr, false);
}

std::string_view without_comma(std::string_view text) {
    text = trim(text);
    return text.ends_with(',') ? text.substr(0, text.size() - 1) : text;
}

}  // namespace

std::string report_line(const Node& node, const Report& report) {
    Line json{{"tilebind_report", report_version}, {"host", report.host}, {"pid", report.pid}};
    for (const auto& [key, value] : {std::pair("rank", report.rank),
                                     {"size", report.size},
                                     {"local_rank", report.local_rank},
                                     {"local_size", report.local_size}})
        json[key] = value ? Line(*value) : Line();
    json["placement"] = placement_json(report.placement, report.memory_policy);
    json["node"] = Line::parse(node_text(node));
    return json.dump(-1, ' ', true, Line::error_handler_t::replace);
}

std::size_t find_report(std::string_view line) { return line.find(report_start); }

bool is_report_fragment(std::string_view line) { return line.find(R"("allowed_memory":)") != std::string_view::npos; }

std::optional<ReportText> split_report(std::string_view text) {
    const auto version = leading_number(text.substr(report_start.size(), 12), 10);
    if (version > report_version)
        refuse("a report line has format version {}, and this release reads up to {}; audit it with a newer tilebind",
               *version, report_version);
    const auto placement_at = text.find(placement_key);
    const auto node_at = text.find(node_key, placement_at);
    const auto end = text.rfind('}');
    if (version != report_version || node_at == std::string_view::npos || end == std::string_view::npos ||
        end < node_at + node_key.size())
        return std::nullopt;

    const auto head = parse_flat(std::string(without_comma(text.substr(0, placement_at))) + '}');
    if (!head.is_object() || !head.contains("host") || !head["host"].is_string()) return std::nullopt;
    ReportText parts{{},
                     without_comma(text.substr(0, node_at).substr(placement_at + placement_key.size())),
                     text.substr(0, end).substr(node_at + node_key.size())};
    parts.report.host = head["host"];
    std::optional<int> pid;
    for (const auto& [key, value] : {std::pair("pid", &pid),
                                     {"rank", &parts.report.rank},
                                     {"size", &parts.report.size},
                                     {"local_rank", &parts.report.local_rank},
                                     {"local_size", &parts.report.local_size}}) {
        const auto found = head.find(key);
        if (found == head.end() || (!found->is_null() && !found->is_number_unsigned())) return std::nullopt;
        if (found->is_null()) continue;
        const int most = std::string_view(key).starts_with("local") ? limits::ranks_per_node : limits::ranks_per_job;
        if (found->get<std::uint64_t>() > static_cast<std::uint64_t>(most))
            refuse("a report line has the {} {}, past the limit of {}", key, found->dump(), most);
        *value = found->get<int>();
    }
    parts.report.pid = pid.value_or(0);
    return parts;
}

std::optional<Placement> parse_placement(const Node& node, std::string_view json) try {
    const auto parsed = parse_flat(json);
    const auto devices = [&](const char* key) {
        const auto names = parsed.value(key, "");
        auto ids = parse_device_names(node, names);
        if (!ids || ids->size() > limits::devices) refuse("{} names no devices", key);
        return std::move(*ids);
    };
    Placement placement;
    placement.cpus = CpuSet::parse(parsed.at("cpus").get<std::string>()) & node.cpus();
    if (!parsed.at("visible").is_null()) placement.visible = devices("visible");
    placement.roots = number_in(parsed.at("roots").dump(), 0, limits::assignments, "roots");
    placement.bound_memory = Bitmap::parse(parsed.value("memory", ""));
    placement.assigned = devices("assigned");
    placement.job_devices = devices("job_devices");
    placement.denied = devices("denied");
    placement.nic = parsed.value("nic", "");
    placement.uses_oneccl = parsed.value("oneccl", false);
    placement.threads = number_in(parsed.value("threads", nlohmann::json(0)).dump(), 0, INT_MAX, "threads");
    placement.thread_variable = parsed.value("thread_variable", placement.thread_variable);
    placement.shares_cores = parsed.value("shares_cores", false);
    placement.uses_mps = parsed.value("mps", false);
    placement.nic_by_numa = parsed.value("nic_by_numa", false);
    placement.cpu_only = parsed.value("cpu_only", false);
    placement.planned = placement.cpu_only || !placement.assigned.empty();
    return placement;
} catch (const nlohmann::json::exception&) {
    return std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace tilebind
