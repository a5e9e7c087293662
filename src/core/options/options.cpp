#include "options/options.hpp"

#include "base/text.hpp"
#include "options/setting_syntax.hpp"

namespace tilebind {

const Setting* Options::find(std::string_view name) const {
    return first_where(settings, [&](const Setting& option) { return option_of(option) == name; });
}

bool Options::is_default(std::string_view name) const {
    const auto* option = find(name);
    return option != nullptr && !option->source.empty();
}

bool Options::has_typed_change(unsigned effects) const {
    return std::ranges::any_of(request_options(), [&](const RequestOption& option) {
        return (option.effects & effects) != 0 && is_typed(option.name) && asks_for_a_change(option, request);
    });
}

bool Options::has_dropped(const RequestOption& option) const {
    return holds(dropped, &option, &DroppedDefault::option);
}

void Options::offer_default(std::string name, std::string value, std::string source) {
    if (!set_if_consistent(request, name, value)) return;
    std::erase_if(settings, [&](const Setting& earlier) { return earlier.name == name; });
    settings.push_back({std::move(name), std::move(value), std::move(source)});
}

void Options::drop_defaults(const OptionTest& is_dropped) {
    for (const auto& option : request_options())
        if (option.reset != nullptr && is_default(option.name) && is_dropped(option)) option.reset(request);
}

void Options::drop_contradicted_defaults() {
    const auto whole = request;
    if (is_consistent(whole)) return;
    drop_defaults([](const RequestOption& /*option*/) { return true; });
    for (const auto& option : request_options())
        if (option.get != nullptr && is_default(option.name) && !option.get(whole).empty())
            set_if_consistent(request, option.name, option.get(whole));
}

Options options_of(const Settings& settings) {
    Options options{settings.request()};
    const auto file_of = [](const Setting& one) { return one.source.substr(0, one.source.rfind(':') + 1); };
    for (const auto& setting : settings.all()) {
        if (setting.overruled_by.empty() && request_option(option_of(setting)) != nullptr)
            options.settings.push_back(setting);
        if (setting.name == "node" && setting.value && setting.source.empty()) options.is_node_typed = true;
        if (const auto file = file_of(setting); !file.empty() && setting.overruled_by.starts_with(file))
            options.notes.push_back(printable(fmt::format("{} is set at {} and again at {}, which counts; remove one",
                                                          option_of(setting), setting.source, setting.overruled_by)));
    }
    return options;
}

Options options_of(const Request& request) {
    Options options{request};
    options.request.defaults.clear();
    for (const auto& option : request_options()) {
        if (option.get == nullptr) continue;
        const auto value = option.get(request);
        const auto* unchanged = first_where(
            request.defaults, [&](const RequestDefault& one) { return one.name == option.name && one.value == value; });
        if (unchanged != nullptr)
            options.settings.push_back({unchanged->name, value, unchanged->source});
        else if (!value.empty())
            options.settings.push_back({std::string(option.name), value});
    }
    options.drop_contradicted_defaults();
    return options;
}

}  // namespace tilebind
