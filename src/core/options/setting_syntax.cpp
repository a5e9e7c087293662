// How settings are spelt in a site's file and in TILEBIND_OPTIONS.
#include "options/setting_syntax.hpp"

#include "base/text.hpp"
#include "node/site.hpp"

namespace tilebind {
namespace {

constexpr std::string_view blanks = " \t\r\n";

const std::vector<RequestOption>& settable_options() {
    static const auto options = [] {
        auto all = request_options();
        all.insert(all.end(), {{"node", "NODE", "", nullptr}, {"quiet", "", "", nullptr}});
        return all;
    }();
    return options;
}

std::string plain_name(std::string_view typed) {
    auto name = substituted(lower(trim(typed)), "_", '-');
    name.erase(0, name.find_first_not_of('-'));
    return name == "q" ? "quiet" : name;
}

const RequestOption* option_named(std::string_view name) {
    return first_where(settable_options(), [&](const RequestOption& option) { return option.name == name; });
}

const RequestOption* option_negated_by(std::string_view name) {
    return name.starts_with("no-") ? option_named(name.substr(3)) : nullptr;
}

bool is_on(const Setting& setting) {
    const auto word = lower(trim(setting.value.value_or("true")));
    if (holds(std::array{"true", "on", "yes", "1"}, word)) return true;
    if (holds(std::array{"false", "off", "no", "0"}, word)) return false;
    refuse("--{} cannot be {}; use true or false", setting.name, shown(*setting.value));
}

void normalise(Setting& setting) {
    const auto typed = std::exchange(setting.name, plain_name(setting.name));
    if (const auto* negated = option_negated_by(setting.name)) {
        if (!is_on(setting)) refuse("{} cannot be turned off; set {} itself", setting.name, negated->name);
        const bool is_switch = negated->argument.empty();
        if (is_switch) setting.name = negated->name;
        setting.value = is_switch ? std::optional("false") : std::nullopt;
        return;
    }
    const auto* option = option_named(setting.name);
    if (option == nullptr) {
        refuse("{} is no request option; there are {}", shown(typed),
               joined(settable_options(), ", ", &RequestOption::name));
    }
    if (option->argument.empty()) setting.value = is_on(setting) ? "true" : "false";
    if (!setting.value) refuse("--{} needs a value: {}", option->name, option->argument);
    if (Request scratch; option->set != nullptr) set_option(scratch, option->name, *setting.value);
}

/// Split at blanks outside quotes, as a shell does, with nothing expanded.
std::vector<std::string> words_of(std::string_view text, const std::string& source) {
    std::vector<std::string> words;
    char quote = 0;
    bool in_word = false;
    for (const char character : text) {
        const bool separates = quote == 0 && holds(blanks, character);
        if (!separates && !in_word) words.emplace_back();
        in_word = !separates;
        if (separates) continue;
        if (quote == 0 && (character == '"' || character == '\''))
            quote = character;
        else if (quote != 0 && character == quote)
            quote = 0;
        else
            words.back() += character;
    }
    if (quote != 0) refuse_from(source, fmt::format("{} has a quote that is not closed", shown(text)));
    return words;
}

/// Lists hold commas too, so only one before an option's name separates: "cpus=0,1,smt" is two options.
std::vector<std::string> options_in(std::string_view word) {
    std::vector<std::string> options;
    for (const auto piece : split(word, ',')) {
        const auto name = plain_name(piece.substr(0, piece.find('=')));
        const bool continues = !options.empty() && holds(options.back(), '=') && option_named(name) == nullptr &&
                               option_negated_by(name) == nullptr;
        if (continues && !piece.empty())
            options.back() += fmt::format(",{}", piece);
        else if (!piece.empty())
            options.emplace_back(piece);
    }
    return options;
}

Setting split_at_equals(std::string_view text, std::string source) {
    const auto equals = text.find('=');
    Setting setting{std::string(trim(text.substr(0, equals))), std::nullopt, std::move(source)};
    if (equals != std::string_view::npos) setting.value = trim(text.substr(equals + 1));
    return setting;
}

/// A # starts a comment at the start of a line and after a blank, outside quotes.
std::string_view without_comment(std::string_view line) {
    char quote = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (quote == 0 && line[at] == '#' && (at == 0 || holds(blanks, line[at - 1]))) return line.substr(0, at);
        if (quote == 0 && (line[at] == '"' || line[at] == '\''))
            quote = line[at];
        else if (line[at] == quote)
            quote = 0;
    }
    return line;
}

Setting checked_fact(const Setting& setting) try {
    if (!setting.value) refuse("{0} needs a value; write `{0} = VALUE`", printable(setting.name));
    validate(SiteFact{setting.name, *setting.value});
    return setting;
} catch (const Error& error) {
    refuse_from(setting.source, error.what());
}

Setting setting_on(std::string_view line, const std::string& source) {
    auto setting = split_at_equals(line, source);
    if (setting.name.empty() || setting.name.find_first_of(" \t:[") != std::string::npos)
        refuse_from(source, fmt::format("{} is no setting; write one `key = value` a line", shown(line)));
    if (const auto& value = setting.value;
        value && value->size() > 1 && value->front() == value->back() && holds(std::array{'"', '\''}, value->front()))
        setting.value = value->substr(1, value->size() - 2);
    return is_site_key(setting.name) ? checked_fact(setting) : checked(setting);
}

}  // namespace

std::string_view option_of(const Setting& setting) {
    return std::string_view(setting.name).substr(setting.name.starts_with("no-") ? 3 : 0);
}

void refuse_from(const std::string& source, std::string_view message) {
    refuse("{}{}{}", printable(source), source.empty() ? "" : ": ", message);
}

Setting checked(Setting setting) try {
    normalise(setting);
    return setting;
} catch (const Error& error) {
    refuse_from(setting.source, error.what());
}

std::vector<Setting> parse_options(std::string_view text, const std::string& source) {
    std::vector<Setting> settings;
    const auto words = words_of(text, source);
    for (auto word = words.begin(); word != words.end(); ++word)
        for (const auto& entry : options_in(*word)) {
            auto setting = split_at_equals(entry, source);
            const auto* option = option_named(plain_name(setting.name));
            if (option != nullptr && !option->argument.empty() && !setting.value && word + 1 != words.end())
                setting.value = *++word;
            settings.push_back(checked(std::move(setting)));
        }
    return settings;
}

std::vector<Setting> parse_site_file(std::string_view text, const std::string& path) {
    if (holds(text, '\0')) refuse_from(path, "this is binary or UTF-16 text; save it as UTF-8");
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::vector<Setting> settings;
    int number = 0;
    for (const auto raw : split(text, holds(text, '\n') ? '\n' : '\r')) {
        ++number;
        const auto line = trim(without_comment(raw));
        if (!line.empty() && !line.starts_with(';'))
            settings.push_back(setting_on(line, fmt::format("{}:{}", path, number)));
    }
    return settings;
}

}  // namespace tilebind
