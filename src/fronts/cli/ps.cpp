#include <climits>
#include <cstring>

#include "base/text.hpp"
#include "cli/audit.hpp"
#include "cli/drawing.hpp"
#include "live/nvidia_contexts.hpp"
#include "show/tables.hpp"
#include "show/verdicts.hpp"

namespace tilebind::cli {
namespace {

/// Also as `pgrep -d,` and a quoted `$(pgrep ...)` give them.
std::vector<pid_t> named_processes(const Invocation& invocation) {
    std::vector<pid_t> pids;
    for (const auto& operand : invocation.operands) {
        const auto list = substituted(operand, " \n\t", ',');
        const auto pieces = split_nonempty(list, ',');
        if (pieces.empty()) refuse("a process id is empty; give numbers, or nothing for all of your ranks");
        for (const auto piece : pieces) pids.push_back(number_in(piece, 1, INT_MAX, "a process id"));
    }
    sort_unique(pids);
    return pids;
}

/// A driver that hangs or crashes must not take the command with it.
std::vector<GpuContext> ask_nvml(const Invocation& invocation, const Node& node) {
    const auto bytes =
        in_child(invocation, [&] {
            const auto contexts = nvidia_contexts(node);
            return Outcome{{reinterpret_cast<const char*>(contexts.data()), contexts.size() * sizeof(GpuContext)}};
        }).output;
    std::vector<GpuContext> contexts(bytes.size() / sizeof(GpuContext));
    if (!contexts.empty()) std::memcpy(contexts.data(), bytes.data(), contexts.size() * sizeof(GpuContext));
    return contexts;
}

bool has_findings(const RunningLaunch& launch) { return !launch.verdict.findings.empty(); }

}  // namespace

Outcome ps_command(const Invocation& invocation) {
    const auto named = named_processes(invocation);
    const auto reserved = CpuSet::parse(invocation.get("reserve").value_or(""), "--reserve");
    static_cast<void>(invocation.number("timeout", 1, INT_MAX));  // A bad value is an error, not a driver that failed.
    const auto node = invocation.node();
    std::optional<std::string> root;
    if (const auto tree = invocation.environment.get("HWLOC_FSROOT"); tree || node.is_this_machine)
        root = tree.value_or("");
    const GpuUsers users(node, root, [&] { return ask_nvml(invocation, node); });
    const auto running = running_launches(node, users, named, gpu_choice(invocation), reserved);
    const auto& launches = running.launches;
    const auto faulty = std::ranges::find_if(launches, has_findings);
    std::string text;
    for (auto launch = launches.begin(); launch != launches.end(); ++launch) {
        const auto& verdict = launch->verdict;
        // The file gets the first launch with a fault.
        const bool saved = launch == (faulty != launches.end() ? faulty : launches.begin());
        const auto picture = drawing(
            invocation,
            [&] { return picture_of(verdict.sample_node, launch->title, verdict.sample_placements, verdict.findings); },
            saved);
        text += fmt::format("{}{}\n{}{}", text.empty() ? "" : "\n",
                            picture.empty() ? launch->title : picture.substr(0, picture.size() - 1),
                            process_table(*launch), verdict_text(verdict));
        for (const auto& note : verdict.notes)
            say(launches.size() > 1 ? fmt::format("{}: {}", launch->title, note) : note);
    }
    for (const auto& note : running.notes) say(note);
    if (launches.empty() && named.empty())
        say("none of your ranks runs on this node; run this on the job's node, or name processes by their ids");
    const bool fine = faulty == launches.end() && (named.empty() || !launches.empty());
    return {invocation.has("json") ? processes_json(running) : text, fine ? 0 : exit_no};
}

}  // namespace tilebind::cli
