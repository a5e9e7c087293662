// What the schedulers' plugins call.
#include <unistd.h>

#include "audit/advice.hpp"
#include "c_api/plans.hpp"
#include "c_api/status.hpp"
#include "decide/observation.hpp"
#include "plugin/plugin.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

namespace {

std::vector<std::string> copied_words(const char* const* words, int count) {
    std::vector<std::string> all;
    all.reserve(std::max(count, 0));
    for (int at = 0; at < count; ++at) all.emplace_back(required_text((&required(words, "list of words"))[at], "word"));
    return all;
}

static_assert(static_cast<int>(LineKind::bound) == TILEBIND_LINE_BOUND &&
              static_cast<int>(LineKind::interactive) == TILEBIND_LINE_INTERACTIVE);

}  // namespace

tilebind_status tilebind_plugin_check(const char* typed) {
    return perform([&] { check_plugin_flag(required_text(typed, "flag's value")); });
}

tilebind_status tilebind_plugin_read_line(const char* scheduler, int count, const char* const* words,
                                          tilebind_line* line) {
    return produce(line, [&] {
        return static_cast<tilebind_line>(kind_of_line(scheduler_named(required_text(scheduler, "scheduler")),
                                                       copied_words(words, count), Environment::current()));
    });
}

tilebind_status tilebind_plugin_serve(const tilebind_plugin_task* task, tilebind_plan** plan) {
    return tilebind_plugin_serve_with(task, environ, plan);
}

tilebind_status tilebind_plugin_serve_with(const tilebind_plugin_task* task, const char* const* environment,
                                           tilebind_plan** plan) {
    return produce(plan, [&] {
        const auto& given = required(task, "task");
        const PluginTask copy{&scheduler_named(required_text(given.scheduler, "scheduler")),
                              advice_for,
                              copied_words(given.arguments, given.argument_count),
                              given.typed != nullptr ? std::optional<std::string>(given.typed) : std::nullopt,
                              static_cast<LineKind>(given.line),
                              copied_words(given.command, given.word_count),
                              Environment(environment)};
        auto outcome = serve_task(copy);
        std::vector<tilebind_share> shares;
        if (outcome.assignment) shares.emplace_back(*outcome.assignment);
        return new tilebind_plan{std::move(shares), std::move(outcome.lines)};
    });
}
