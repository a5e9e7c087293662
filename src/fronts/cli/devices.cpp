// The commands that list, name and describe devices.
#include <cstdlib>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "show/json.hpp"
#include "show/settings.hpp"
#include "show/tables.hpp"
#include "tilebind/filter.hpp"
#include "tilebind/probe.hpp"
#include "view/mps.hpp"
#include "view/runtimes.hpp"

namespace tilebind::cli {
namespace {

OpenClDevices assumed_opencl(const Invocation& invocation) {
    OpenClDevices opencl;
    const auto list = lower(invocation.get("opencl").value_or(""));
    for (const auto kind : split(list, ',')) {
        const auto word = trim(kind);
        if (word != "cpu" && word != "gpu" && word != "first")
            refuse("--opencl cannot be {}; list cpu, gpu or both, and add first for DPC++ 2026", shown(list));
        (word == "cpu" ? opencl.cpu : word == "gpu" ? opencl.intel_gpus : opencl.cpu_first) = true;
    }
    return opencl;
}

const Device* non_gpu_named(const Node& node, const View& seen, std::string_view text) try {
    const auto& device = shown_device(node, seen, text);
    return device.id ? nullptr : &device;
} catch (const Error&) {
    return nullptr;
}

Outcome listing(const Invocation& invocation, const Node& node, const View& seen) {
    for (const auto& note : seen.notes) say(note);
    if (seen.devices.empty())
        say(why_no_device(node, seen));
    else
        for (const auto& finding : seen.findings) say(finding.text());
    return {invocation.has("json") ? view_json(node, seen) : view_tree(node, seen)};
}

/// Lets a child that has started no driver see every card with its tiles. Returns its new environment.
Environment unmask_process(Environment environment) {
    for (const char* name : variable::read_by_runtimes) {
        unsetenv(name);
        environment.unset(name);
    }
    setenv(variable::hierarchy, "COMPOSITE", 1);
    return environment.with({{variable::hierarchy, "COMPOSITE"}});
}

std::string bug_report_hint(const Invocation& invocation) {
    return fmt::format(
        "If {} is right, please report this as a bug, and attach the output of:\n"
        "  tilebind snapshot\n  tilebind explain\n  tilebind verify --json\n",
        invocation.has("node") ? "--node" : "the node");
}

}  // namespace

Outcome ls_command(const Invocation& invocation) {
    const auto node = invocation.node();
    const auto predicted = view(node, invocation.environment, assumed_opencl(invocation));
    require_parsed(predicted);
    if (!invocation.has("live")) return listing(invocation, node, predicted);
    return in_child(invocation, [&] {
        const auto live = live_view(node, invocation.environment);
        return listing(invocation, live.node, live.view);
    });
}

Outcome name_command(const Invocation& invocation) {
    const auto node = invocation.node();
    const auto seen = view(node, invocation.environment, assumed_opencl(invocation));
    const auto& text = invocation.operands.front();
    if (const auto* other = non_gpu_named(node, seen, text))
        return {invocation.has("json") ? device_json(node, seen, *other)
                                       : fmt::format("{}  {}\n", other->name, *filter_string(seen, *other))};
    const auto device = resolve(node, seen, text);
    Variables isolating;
    try {
        isolating = isolate(node, invocation.environment, device);
    } catch (const Error& error) {
        say(error.what());
    }
    const auto show = invocation.has("json") ? name_json : name_table;
    return {show(node, seen, device, spellings(node, invocation.environment, device), isolating)};
}

Outcome info_command(const Invocation& invocation) {
    const auto node = invocation.node();
    return in_child(invocation, [&] {
        // A driver can show GPUs that the kernel does not, as in a sandbox.
        const auto& environment = invocation.environment;
        const auto known =
            node.cards.empty() ? driver_view(node, environment) : LiveView{node, view(node, environment)};
        const auto device = resolve(known.node, known.view, invocation.operands.front());
        const bool shown_here = find_device(known.view, device) != nullptr || node.cards.empty();
        const auto info = device_info(known.node, shown_here ? environment : unmask_process(environment), device);
        for (const auto& note : info.notes) say(note);
        return Outcome{invocation.has("json") ? info_json(info) : info_table(info)};
    });
}

Outcome explain_command(const Invocation& invocation) {
    const auto& settings = invocation.settings().all();
    const auto explanation =
        explain_with_mps(invocation.node(), invocation.environment, find_mps_daemon(invocation.environment));
    return {invocation.has("json") ? explanation_json(explanation, settings)
                                   : settings_table(settings) + explanation_text(explanation),
            explanation.findings.empty() ? 0 : exit_no};
}

Outcome verify_command(const Invocation& invocation) {
    const auto node = invocation.node();
    const auto predicted = view(node, invocation.environment);
    require_parsed(predicted);
    return in_child(invocation, [&] {
        const auto live = live_view(node, invocation.environment);
        const auto found = differences(predicted, live);
        for (const auto& note : live.view.notes) say(note);
        const int status = found.empty() ? 0 : exit_no;
        if (invocation.has("json")) {
            if (!found.empty())
                say("the runtime differs from the prediction; for a bug report, attach this and `tilebind snapshot`");
            return Outcome{comparison_json(node, predicted, live, found), status};
        }
        if (found.empty())
            return Outcome{
                fmt::format("The runtime shows the {} predicted.\n", counted(predicted.devices.size(), "GPU device"))};
        return Outcome{fmt::format("The runtime differs from the prediction:\n  {}\n{}", fmt::join(found, "\n  "),
                                   bug_report_hint(invocation)),
                       status};
    });
}

Outcome snapshot_command(const Invocation& invocation) {
    const auto source = invocation.get("node");
    const auto node = source ? invocation.node() : inspect_node("", invocation.environment);
    auto outcome = !invocation.has("live") ? Outcome{to_snapshot(node)} : in_child(invocation, [&] {
        return Outcome{to_snapshot(with_driver_facts(node, unmask_process(invocation.environment)))};
    });
    outcome.output += '\n';
    const auto file = invocation.get("output");
    if (file) save_file(*file, outcome.output);
    return file ? Outcome{} : outcome;
}

}  // namespace tilebind::cli
