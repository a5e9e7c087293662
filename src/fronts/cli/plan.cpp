#include "base/text.hpp"
#include "cli/drawing.hpp"
#include "plan/defaults.hpp"
#include "show/export.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"
#include "tilebind/limits.hpp"

namespace tilebind::cli {

Outcome plan_command(const Invocation& invocation) {
    const auto& environment = invocation.environment;
    auto asked = options_of(invocation.settings());
    asked.request.ranks = invocation.number("ranks", 1, limits::ranks_per_node).value_or(rank_per_device);
    const auto node = within_this_job(invocation.node(), environment);
    const auto target = invocation.get("for");

    Request request;
    Export result;
    result.plan = plan_with_defaults(asked, environment, [&](const Request& tried) {
        result = target ? export_plan(node, environment, tried, choice<ExportTarget>(*target, "--for"))
                        : Export{plan(node, environment, tried), ""};
        request = tried;
        return result.plan;
    });
    const auto picture = drawing(invocation, [&] {
        auto drawn = node;
        drawn.allowed_cpus -= node.whole_cores(request.reserve);
        return picture_of(drawn, fmt::format("{}: {}", node_title(node), counted(result.plan.ranks.size(), "rank")),
                          environment, result.plan);
    });
    for (const auto& note : result.plan.notes) say(note);
    if (invocation.has("json"))
        return {target ? export_json(node, result.plan, lower(*target), result.text) : plan_json(node, result.plan)};
    return {target ? result.text : picture + plan_table(node, result.plan.ranks)};
}

}  // namespace tilebind::cli
