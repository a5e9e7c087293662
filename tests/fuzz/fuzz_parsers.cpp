// Feeds each input to the parser that its first byte picks. Anything but a result or a tilebind::Error is a fault.
#include <cstdint>
#include <cstdlib>
#include <tilebind/tilebind.hpp>

namespace {

using namespace tilebind;

/// Two Max cards, two NVIDIA cards and two AMD cards.
const Node& mixed_node() {
    static const Node node = [] {
        Node made = load_node("aurora", {});
        for (int index = 2; index < 6; ++index) {
            auto& card = made.cards[index];
            card.vendor = index < 4 ? Vendor::nvidia : Vendor::amd;
            card.uuid = "GPU-a" + std::to_string(index);
            card.parts.clear();
        }
        return made;
    }();
    return node;
}

std::vector<std::string> lines_of(const std::string& text) {
    std::vector<std::string> lines(1);
    for (const char c : text) c == '\n' ? void(lines.emplace_back()) : lines.back().push_back(c);
    return lines;
}

/// One line for each name; an empty line leaves it unset.
Environment environment_from(const std::string& text, std::initializer_list<const char*> names) {
    Environment environment;
    const auto lines = lines_of(text);
    for (std::size_t i = 0; i < std::min(lines.size(), names.size()); ++i)
        if (!lines[i].empty()) environment.set(names.begin()[i], lines[i]);
    return environment;
}

void plan_and_audit(const Node& node, const Environment& environment, Request request) {
    request.ranks = 3;
    audit(node, placements_of(node, environment, plan(node, environment, request)));
}

void masks(const std::string& text, std::initializer_list<const char*> names) {
    const auto environment = environment_from(text, names);
    explain(mixed_node(), environment);
    plan_and_audit(mixed_node(), environment, {});
}

void snapshot(const std::string& text) {
    const auto node = from_snapshot(text);
    if (to_snapshot(from_snapshot(to_snapshot(node))) != to_snapshot(node)) std::abort();
    plan_and_audit(node, {}, {});
}

void reports(const std::string& text) {
    JobAudit job;
    for (const auto& line : lines_of(text)) job.read_line(line);
    job.finish();
}

void request_options(const std::string& text) {
    Request request;
    for (const auto& line : lines_of(text))
        if (!line.empty()) set_option(request, tilebind::request_options()[line[0] & 15].name, line.substr(1));
    plan_and_audit(mixed_node(), {}, request);
}

void parse(char choice, const std::string& text) {
    const auto& node = mixed_node();
    switch (choice & 15) {
        case 0: return masks(text, {"ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY", "ZEX_NUMBER_OF_CCS"});
        case 1: return masks(text, {"ONEAPI_DEVICE_SELECTOR", "ZE_FLAT_DEVICE_HIERARCHY", "UR_LOADER_PRELOAD_FILTER"});
        case 2:
            return masks(text,
                         {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "TILEBIND_DEVICE"});
        case 3: return void(select_device(view(node, {}), text));
        case 4: return void(resolve_list(node, view(node, {}), text));
        case 5: return void(CpuSet::parse(text));
        case 6: return void(audit(node, placements_of(node, {}, BindingLists{2, text, {}, {}})));
        case 7: return void(audit(node, placements_of(node, {}, BindingLists{2, {}, text, {}})));
        case 8:
            return void(
                detect_rank(environment_from(text, {"SLURM_STEP_TASKS_PER_NODE", "SLURM_LOCALID", "SLURM_NODEID"})));
        default: return request_options(text);
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
    const std::string text(reinterpret_cast<const char*>(data), size);
    if (text.find("tilebind_report") != std::string::npos)
        reports(text);
    else if (text.starts_with('{'))
        snapshot(text);
    else if (!text.empty())
        parse(text[0], text.substr(1));
    return 0;
} catch (const Error&) {
    return 0;
}
