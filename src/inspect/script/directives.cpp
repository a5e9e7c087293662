#include "script/directives.hpp"

#include "base/text.hpp"

namespace tilebind {
namespace {

/// A template's blank, such as `<nodes>` or `{{nodes}}`, or a variable, which no scheduler expands.
Word directive_word(const std::string& text) {
    const auto start = text.find_first_of("<{$");
    if (start == std::string::npos) return word_of(text);
    return word_of(text.substr(0, start) + unknown_text(text.substr(start)), text);
}

std::vector<Word> directive_words(std::string_view rest) {
    std::vector<Word> words;
    std::string text;
    char closer = 0;
    for (std::size_t at = 0; at <= rest.size(); ++at) {
        const char c = at < rest.size() ? rest[at] : '#';
        if (closer != 0 && at < rest.size()) {
            if (c != closer || closer == '>' || closer == '}') text += c;
            if (c == closer) closer = 0;
        } else if (c == '"' || c == '\'') {
            closer = c;
        } else if (c == '\\' && at + 1 < rest.size()) {
            text += rest[++at];
        } else if (c == ' ' || c == '\t' || c == '#') {
            if (!text.empty()) words.push_back(directive_word(std::exchange(text, "")));
            if (c == '#') break;
        } else {
            text += c;
            closer = c == '<' ? '>' : c == '{' ? '}' : '\0';
        }
    }
    return words;
}

}  // namespace

std::vector<Directive> directives_in(std::string_view script, std::string_view prefix) {
    std::vector<Directive> directives;
    int number = 0;
    bool is_late = false;
    // A paste may have indented every line alike.
    const auto first = script.substr(std::min(script.find_first_not_of('\n'), script.size()));
    const auto indent = first.substr(0, first.find_first_not_of(" \t"));
    for (auto line : split(script, '\n')) {
        ++number;
        if (line.starts_with(indent)) line.remove_prefix(indent.size());
        if (line.starts_with(prefix))
            directives.push_back({number, directive_words(line.substr(prefix.size())), is_late});
        is_late = is_late || (!trim(line).empty() && !trim(line).starts_with('#'));
    }
    return directives;
}

std::string_view first_directive_prefix(std::string_view script) {
    for (const auto whole : split(script, '\n')) {
        const auto line = trim(whole);
        if (line.empty()) continue;
        if (line[0] != '#') break;
        const auto prefix = line.substr(0, line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ$@", 1));
        const auto rest = trim(line.substr(prefix.size()));
        const auto dashes = rest.find_first_not_of('-');
        if (prefix.size() > 1 && (dashes == 1 || dashes == 2) && name_length(rest.substr(dashes)) > 0) return prefix;
    }
    return "";
}

}  // namespace tilebind
