#include "plan/sourced_request.hpp"

#include "base/text.hpp"
#include "options/request.hpp"
#include "options/setting_syntax.hpp"
#include "plan/variables.hpp"

namespace tilebind {
namespace {

/// Whether the option, as the request has it, would replace a variable that the user set.
bool overrides_a_variable(const RequestOption& option, const Request& request, const Environment& environment) {
    if (option.get(request) == "keep") return false;
    return std::ranges::any_of(binding_variables(), [&](const BindingVariable& row) {
        const auto value = environment.get(row.name).value_or("");
        return !value.empty() && (row.only_value.empty() || value == row.only_value) &&
               (holds(row.replaced_by, option.name) ||
                holds(row.replaced_by, fmt::format("{}={}", option.name, option.get(request))));
    });
}

}  // namespace

const Setting* SourcedRequest::find(std::string_view name) const {
    return first_where(options, [&](const Setting& option) { return option_of(option) == name; });
}

bool SourcedRequest::is_default(std::string_view name) const {
    const auto* option = find(name);
    return option != nullptr && !option->source.empty();
}

bool SourcedRequest::has_typed_change(unsigned effects) const {
    return std::ranges::any_of(request_options(), [&](const RequestOption& option) {
        return (option.effects & effects) != 0 && is_typed(option.name) && asks_for_a_change(option, request);
    });
}

SourcedRequest with_sources(const Settings& settings) {
    SourcedRequest sourced{settings.request()};
    const auto file_of = [](const Setting& one) { return one.source.substr(0, one.source.rfind(':') + 1); };
    for (const auto& setting : settings.all()) {
        if (setting.overruled_by.empty() && request_option(option_of(setting)) != nullptr)
            sourced.options.push_back(setting);
        if (setting.name == "node" && setting.value && setting.source.empty()) sourced.is_node_typed = true;
        if (const auto file = file_of(setting); !file.empty() && setting.overruled_by.starts_with(file))
            sourced.notes.push_back(printable(fmt::format("{} is set at {} and again at {}, which counts; remove one",
                                                          option_of(setting), setting.source, setting.overruled_by)));
    }
    return sourced;
}

SourcedRequest with_sources(const Request& request, const Environment& environment) {
    SourcedRequest defaults;
    try {
        defaults = with_sources(Settings(environment));
    } catch (const Error&) {
        defaults.options.clear();  // The request cannot have come from them.
    }
    SourcedRequest sourced{request};
    for (const auto& option : request_options()) {
        const auto value = option.get != nullptr ? option.get(request) : "";
        if (value.empty()) continue;
        const auto* same = value == option.get(defaults.request) ? defaults.find(option.name) : nullptr;
        sourced.options.push_back({std::string(option.name), value, same != nullptr ? same->source : ""});
    }
    return sourced;
}

SourcedRequest yielding_to(const Environment& environment, SourcedRequest asked) {
    const auto yields = [&](const RequestOption& option) {
        return asked.is_default(option.name) && overrides_a_variable(option, asked.request, environment);
    };
    if (!asked.options.empty()) asked.request = without_options(asked.request, yields);
    return asked;
}

Request fit_defaults(const SourcedRequest& asked, std::vector<std::string>& notes,
                     const std::function<void(const Request&, const OptionSet&)>& attempt,
                     const OptionSet& other_ranks) {
    const auto is_own = [&](const RequestOption& option) {
        return option.get != nullptr && asked.is_default(option.name) && !option.get(asked.request).empty();
    };
    OptionSet defaults;
    OptionSet dropped;
    for (const auto& option : request_options())
        if (is_own(option) || holds(other_ranks, &option)) defaults.push_back(&option);
    const auto rest = [&] {
        const auto is_dropped = [&](const RequestOption& option) { return holds(dropped, &option) && is_own(option); };
        return dropped.empty() ? asked.request : without_options(asked.request, is_dropped);
    };
    const auto failure = [&]() -> std::optional<Error> {
        try {
            validate(rest());
            attempt(rest(), dropped);
            return std::nullopt;
        } catch (const Error& error) {
            if (defaults.empty() || error.kind() == ErrorKind::failed) throw;
            return error;
        }
    };
    const auto first = failure();
    if (!first) return rest();
    // From none of them on, each comes back if it fits beside those before it. What was typed may need one of them.
    dropped = defaults;
    bool has_fitted = !failure();
    for (const auto* option : defaults) {
        std::erase(dropped, option);
        const auto error = failure();
        has_fitted = has_fitted || !error;
        if (!error) continue;
        dropped.push_back(option);
        if (is_own(*option))
            notes.push_back(fmt::format("the default --{} {}, from {}, is dropped: {}", option->name,
                                        option->get(asked.request), asked.find(option->name)->source, error->what()));
    }
    if (!has_fitted) throw Error(*first);
    return rest();
}

Plan plan_with_defaults(const SourcedRequest& asked, const Environment& environment,
                        const std::function<Plan(const Request&)>& plan) {
    Plan made;
    auto notes = asked.notes;
    fit_defaults(yielding_to(environment, asked), notes,
                 [&](const Request& request, const OptionSet&) { made = plan(request); });
    made.notes.insert(made.notes.begin(), notes.begin(), notes.end());
    return made;
}

}  // namespace tilebind
