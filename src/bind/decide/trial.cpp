#include "decide/trial.hpp"

#include <span>

#include "base/text.hpp"
#include "options/setting_syntax.hpp"

namespace tilebind {
namespace {

std::vector<std::string> list_in(std::string_view field) {
    const auto words = split_nonempty(field, ',');
    return {words.begin(), words.end()};
}

bool is_users(const Setting& setting) { return setting.source.empty() || setting.source == "TILEBIND_OPTIONS"; }

bool keeps_users_options(const Options& before, const Request& after) {
    return std::ranges::all_of(before.settings, [&](const Setting& setting) {
        const auto* option = request_option(option_of(setting));
        return !is_users(setting) || option->get == nullptr || option->get(after) == option->get(before.request);
    });
}

}  // namespace

std::string trial_text(const TrialOrder& order) {
    return fmt::format("{};{};{};{}", order.id, fmt::join(order.options, ","), fmt::join(order.survey, ","),
                       order.folder);
}

std::optional<TrialOrder> trial_in(const Environment& environment) {
    for (const char* name : trial_variables) {
        const auto fields = split(environment.get(name).value_or(""), ';');
        if (fields.size() < 4) continue;
        // The folder's name may hold the separator.
        const auto folder = joined(std::span(fields).subspan(3), ";");
        return TrialOrder{std::string(fields[0]), list_in(fields[1]), list_in(fields[2]), folder};
    }
    return std::nullopt;
}

std::optional<Options> with_trial_option(Options asked, std::string_view option) try {
    const auto before = asked;
    for (const auto& setting : parse_options(option)) {
        std::erase_if(asked.settings, [&](const Setting& other) { return option_of(other) == option_of(setting); });
        set_option(asked.request, setting.name, setting.value.value_or(""));
        asked.settings.push_back(setting);
    }
    asked.drop_contradicted_defaults();
    if (!is_consistent(asked.request) || !keeps_users_options(before, asked.request)) return std::nullopt;
    return asked;
} catch (const Error&) {
    return std::nullopt;  // The ranks may run another release than the tuner.
}

Call under_trial(Call call) {
    const auto order = trial_in(call.environment);
    if (!order) return call;
    for (const auto& option : order->options)
        if (auto tried = with_trial_option(call.asked, option)) call.asked = std::move(*tried);
    return call;
}

}  // namespace tilebind
