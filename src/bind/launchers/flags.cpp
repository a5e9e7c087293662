#include "launchers/flags.hpp"

#include "base/text.hpp"

namespace tilebind {
namespace {

const FlagRow* row_named(const FlagSyntax& syntax, std::string_view name, bool may_be_cut) {
    std::vector<const FlagRow*> longer;
    for (const auto& row : syntax.flags)
        for (const auto known : row.names) {
            if (known == name) return &row;
            if (may_be_cut && known.starts_with(name) && !holds(longer, &row)) longer.push_back(&row);
        }
    return longer.size() == 1 ? longer.front() : nullptr;
}

struct Spelling {
    const FlagRow* row = nullptr;
    std::string name;
    std::optional<std::string> attached;
    bool is_foreign = false;
};

/// "-n8", or under getopt "-lun8".
Spelling letters(const FlagSyntax& syntax, const std::string& text) {
    for (std::size_t at = 1; at < text.size(); ++at) {
        const auto* row = row_named(syntax, text.substr(at, 1), false);
        const auto rest = text.substr(at + 1);
        if (row == nullptr || (!syntax.is_getopt && (row->values == 0 || !all_digits(rest)))) break;
        const bool more_letters = row->values == 0 && !rest.empty() && !all_digits(rest);
        if (!more_letters)
            return {row, std::string{'-', text[at]},
                    rest.empty() ? std::nullopt : std::optional(rest.substr(rest.starts_with('=') ? 1 : 0))};
    }
    return {};
}

Spelling spelling_of(const FlagSyntax& syntax, const std::string& text, bool whole_names) {
    const auto dashes = text.find_first_not_of('-');
    if (dashes != 1 && dashes != 2) return {};
    const auto equals = text.find('=');
    auto name = text.substr(0, equals).substr(dashes);
    if (name.size() > 1) name = lower(name);
    const bool is_long = dashes == 2 || !syntax.is_getopt;
    const auto* row = is_long ? row_named(syntax, name, syntax.is_getopt && !whole_names) : nullptr;
    if (row == nullptr) return dashes == 1 ? letters(syntax, text) : Spelling{};
    return {row, text.substr(0, equals),
            equals == std::string::npos ? std::nullopt : std::optional(text.substr(equals + 1)),
            name.size() > 2 && dashes != syntax.dashes};
}

Flag take_spelled(const Spelling& spelling, std::span<const Word>& words) {
    Flag flag{spelling.row->meaning,
              spelling.name,
              {spelling.attached.value_or(""), "", words[0].unexpanded},
              words[0].typed,
              spelling.is_foreign};
    if (words[0].place >= 0) flag.places.push_back(words[0].place);
    words = words.subspan(1);
    for (int taken = spelling.attached ? 1 : 0; taken < spelling.row->values; ++taken) {
        // NAME=VALUE stands for NAME VALUE.
        if (taken == 1 && holds(flag.value.text, '=')) break;
        if (words.empty()) refuse("{} lacks its value; give the whole line", printable(flag.name));
        flag.value.text += (taken == 1 ? "=" : "") + words[0].text;
        if (flag.value.unexpanded.empty()) flag.value.unexpanded = words[0].unexpanded;
        flag.typed += ' ' + words[0].typed;
        if (words[0].place >= 0) flag.places.push_back(words[0].place);
        words = words.subspan(1);
    }
    return flag;
}

}  // namespace

std::optional<Flag> take_flag(const FlagSyntax& syntax, std::span<const Word>& words) {
    const auto spelling = spelling_of(syntax, words[0].text, false);
    return spelling.row != nullptr ? std::optional(take_spelled(spelling, words)) : std::nullopt;
}

std::optional<Flag> take_unabbreviated_flag(const FlagSyntax& syntax, std::span<const Word>& words, bool as_letters) {
    const auto& text = words[0].text;
    const auto spelling = spelling_of(syntax, text, true);
    if (spelling.row == nullptr) return std::nullopt;
    const bool is_whole = text.substr(0, text.find('=')) == spelling.name;
    if (!is_whole && (!as_letters || spelling.row->meaning == Meaning::unrelated)) return std::nullopt;
    return take_spelled(spelling, words);
}

Meaning meaning_of_setting(const FlagSyntax& syntax, std::string_view name) {
    for (const auto& row : syntax.settings)
        if (is_among(name, row.names)) return row.meaning;
    return Meaning::unrelated;
}

std::string bare_binding(std::string_view text) {
    auto rest = lower(without(text, " \t\r\n"));
    for (const std::string_view chatter : {"verbose", "quiet", "v", "q", "prefer", "sort", "nosort"}) {
        if (rest == chatter) return "";
        if (rest.starts_with(fmt::format("{},", chatter))) rest.erase(0, chatter.size() + 1);
        if (rest.ends_with(fmt::format(",{}", chatter))) rest.resize(rest.size() - chatter.size() - 1);
    }
    // Slurm also takes "mask_cpu=".
    if (const auto sign = rest.find_first_of(":="); sign != std::string::npos) rest[sign] = ':';
    return rest;
}

}  // namespace tilebind
