#include "base/text.hpp"
#include "cli/commands.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"
#include "tilebind/health.hpp"
#include "tilebind/probe.hpp"

namespace tilebind::cli {

Outcome check_command(const Invocation& invocation) {
    // What was true at an earlier launch proves nothing. Nor does a site's default node stand for this one.
    const auto environment = invocation.environment.with({{"TILEBIND_CACHE", "off"}});
    for (const char* option : {"node", "against"})
        if (invocation.get(option) == "") refuse("--{} is empty; name a node, or leave the option out", option);
    std::optional<Node> reference;
    try {
        if (const auto source = invocation.get("against")) reference = load_node(*source, environment);
    } catch (const Error& error) {
        const std::string_view cause = error.what();
        refuse("--against{}", cause.starts_with("--node") ? std::string(cause.substr(6)) : fmt::format(": {}", cause));
    }
    const auto node = inspect_node(invocation.get("node").value_or(""), environment);
    const auto health = check(node, reference ? &*reference : nullptr);

    const int status = health.findings.empty() ? 0 : exit_no;
    if (invocation.has("json")) return {health_json(health), status};
    for (const auto& note : health.notes) say(note);
    std::string lines;
    for (const auto& finding : health.findings) lines += fmt::format("{}: {}\n", finding.kind, finding.text());
    if (lines.empty())
        lines = fmt::format("No fault in the {}, {} and {} of {}.{}\n", counted(node.cards.size(), "card"),
                            counted(node.nics.size(), "port"), counted(node.cores.size(), "core"),
                            printable(node_title(node)), reference ? "" : " Only --against finds a missing card.");
    return {lines, status};
}

}  // namespace tilebind::cli
