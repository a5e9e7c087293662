#include "script/pasted_text.hpp"

#include <array>

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

std::string without_invisibles(std::string_view line, std::size_t number) {
    constexpr std::array<std::string_view, 8> invisible{"\r",     "\uFEFF", "\u200B", "\u200C",
                                                        "\u200D", "\u2060", "\u00AD", "\u200E"};
    constexpr std::array<std::string_view, 4> spaces{"\u00A0", "\u2009", "\u202F", "\u3000"};
    std::string plain;
    while (!line.empty()) {
        const auto byte = static_cast<unsigned char>(line[0]);
        if (byte < '\a') refuse("line {} holds the byte {}, so this is no script; save it as UTF-8 text", number, byte);
        std::size_t length = 0;
        if (byte == '\r' || byte > 127) {
            for (const auto text : invisible)
                if (line.starts_with(text)) length = text.size();
            for (const auto text : spaces) {
                if (!line.starts_with(text)) continue;
                plain += ' ';
                length = text.size();
            }
        }
        if (length == 0) plain += line[0];
        line.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return plain;
}

/// "$ ", "[me@login ~]$ ", "(env) me@login:~/run> " and the like.
std::size_t prompt_length(std::string_view line) {
    if (line.starts_with("$ ") || line.starts_with("% ")) return 2;
    const auto start = line.starts_with('(') && has_text(line, ") ") ? line.find(") ") + 2 : 0;
    const auto rest = line.substr(start);
    const auto first = rest.substr(0, rest.find(' '));
    if (!holds(first, '@') || first.find_first_of("=\"'{#") < first.size() - 1) return 0;
    const auto end = rest.starts_with('[') ? rest.find(']') + 2 : first.size();
    const bool ends_well = end >= 2 && end <= rest.size() && holds(std::string_view("$#%>"), rest[end - 1]);
    return ends_well ? start + end : 0;
}

}  // namespace

std::string plain_script(std::string_view script) {
    if (script.size() > limits::line_bytes)
        refuse("the script is longer than the limit of {} MiB; give only the launch and what it needs",
               limits::line_bytes >> 20);
    if (script.starts_with("\xFF\xFE") || script.starts_with("\xFE\xFF"))
        refuse("the script is UTF-16 text; save it as UTF-8");
    std::string plain;
    bool has_prompts = false;
    std::size_t number = 0;
    for (const auto piece : split(script, holds(script, '\n') ? '\n' : '\r')) {
        auto line = without_invisibles(piece, ++number);
        const auto prompt = has_prompts && line.starts_with("> ") ? 2 : prompt_length(line);
        has_prompts = has_prompts || prompt > 0;
        line.erase(0, line.starts_with("```") ? line.size() : prompt);
        // A paste may leave spaces behind the backslash of a continued line.
        if (const auto last = line.find_last_not_of(" \t"); last != std::string::npos && line[last] == '\\')
            line.erase(last + 1);
        plain += line + '\n';
    }
    return plain;
}

}  // namespace tilebind
