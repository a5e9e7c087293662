#include "plan/defaults.hpp"

#include "base/text.hpp"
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

bool is_own_default(const Options& options, const RequestOption& option) {
    return option.get != nullptr && options.is_default(option.name) && !option.get(options.request).empty();
}

Options with_dropped(Options options, std::vector<DroppedDefault> dropped) {
    options.dropped = std::move(dropped);
    options.drop_defaults([&](const RequestOption& option) { return options.has_dropped(option); });
    return options;
}

/// A failure of the machine, as against the request, is thrown.
std::optional<Error> obstacle_to(const Options& options, const std::function<void(const Options&)>& trial) try {
    validate(options.request);
    trial(options);
    return std::nullopt;
} catch (const Error& error) {
    if (error.kind() == ErrorKind::failed) throw;
    return error;
}

std::string note_on_dropping(const Options& options, const RequestOption& option, const Error& obstacle) {
    if (!is_own_default(options, option)) return "";
    return fmt::format("the default --{} {}, from {}, is dropped: {}", option.name, option.get(options.request),
                       options.find(option.name)->source, obstacle.what());
}

}  // namespace

Options yielding_to(const Environment& environment, Options options) {
    options.drop_defaults(
        [&](const RequestOption& option) { return overrides_a_variable(option, options.request, environment); });
    return options;
}

Options without_unmet_defaults(Options options, const std::function<void(const Options&)>& trial,
                               const OptionSet& other_ranks) {
    OptionSet defaults;
    for (const auto& option : request_options())
        if (is_own_default(options, option) || holds(other_ranks, &option)) defaults.push_back(&option);
    if (defaults.empty()) {
        validate(options.request);
        return options;
    }
    const auto first_obstacle = obstacle_to(options, trial);
    if (!first_obstacle) return options;

    auto dropped = transformed(defaults, [](const RequestOption* option) { return DroppedDefault{option, ""}; });
    // What was typed may need one of the defaults, so a failure here is not yet the end.
    bool can_be_met = !obstacle_to(with_dropped(options, dropped), trial);
    for (const auto* option : defaults) {
        std::erase_if(dropped, [&](const DroppedDefault& one) { return one.option == option; });
        if (const auto obstacle = obstacle_to(with_dropped(options, dropped), trial))
            dropped.push_back({option, note_on_dropping(options, *option, *obstacle)});
        else
            can_be_met = true;
    }
    if (!can_be_met) throw Error(*first_obstacle);
    return with_dropped(std::move(options), std::move(dropped));
}

Plan plan_with_defaults(const Options& options, const Environment& environment,
                        const std::function<Plan(const Request&)>& make) {
    const auto trial = [&](const Options& tried) { make(tried.request); };
    const auto met = without_unmet_defaults(yielding_to(environment, options), trial);
    auto notes = met.notes;
    append(notes, transformed(met.dropped, &DroppedDefault::note));
    auto made = make(met.request);
    made.notes.insert(made.notes.begin(), notes.begin(), notes.end());
    return made;
}

}  // namespace tilebind
