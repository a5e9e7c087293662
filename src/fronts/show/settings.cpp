#include "show/settings.hpp"

#include "base/text.hpp"

namespace tilebind {
namespace {

std::string as_typed(const Setting& setting) {
    if (setting.value == "false") return "--no-" + setting.name;
    if (!setting.value || setting.value == "true") return "--" + setting.name;
    return fmt::format("--{} {}", setting.name, printable(shell_word(*setting.value)));
}

}  // namespace

std::string settings_table(const std::vector<Setting>& settings) {
    const auto has_source = [](const Setting& setting) { return !setting.source.empty(); };
    if (std::ranges::none_of(settings, has_source)) return "";
    std::size_t width = 0;
    for (const auto& setting : settings) width = std::max(width, as_typed(setting).size());
    std::string text;
    for (const auto& setting : settings)
        text += fmt::format("{:{}}  from {}{}\n", as_typed(setting), width, printable(setting.origin()),
                            setting.overruled_by.empty() ? "" : "; overruled by " + printable(setting.overruled_by));
    return text + '\n';
}

}  // namespace tilebind
