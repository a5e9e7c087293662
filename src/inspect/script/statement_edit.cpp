#include "script/statement_edit.hpp"

#include "base/text.hpp"

namespace tilebind {

TextRange StatementEdit::range_of(int place) const {
    auto range = command_.source->words.at(command_.typed_words.at(place));
    while (range.end < command_.source->command.end) {
        const auto rest = script_.substr(range.end);
        if (!rest.starts_with("\\\n") && rest[0] != ' ' && rest[0] != '\t') break;
        range.end += rest[0] == '\\' ? 2 : 1;
    }
    return range;
}

bool StatementEdit::starts_typed_word(int place) const {
    const auto& typed = command_.typed_words;
    return place == 0 || (place < count_of(typed) && typed[place - 1] != typed[place]);
}

void StatementEdit::remove(std::vector<std::vector<int>> lists) {
    const auto& typed = command_.typed_words;
    // A list stays if it shares a typed word with a word that stays, and may then keep another from going.
    for (bool is_settled = false; !is_settled;) {
        removed_.clear();
        for (const auto& places : lists) removed_.insert(places.begin(), places.end());
        std::set<int> staying;
        for (int place = 0; place < count_of(typed); ++place)
            if (!is_removed(place)) staying.insert(typed[place]);
        const auto dropped = std::erase_if(lists, [&](const std::vector<int>& places) {
            return std::ranges::any_of(places, [&](int place) { return staying.contains(typed[place]); });
        });
        is_settled = dropped == 0;
    }
    for (const int place : removed_)
        if (starts_typed_word(place)) replacements_.push_back({range_of(place), ""});
}

bool StatementEdit::insert_before(int place, const std::string& words) {
    if (!starts_typed_word(place)) return false;
    const auto start = range_of(place).start;
    replacements_.push_back({{start, start}, words + ' '});
    return true;
}

bool StatementEdit::insert_after(int place, const std::string& words) {
    if (!starts_typed_word(place + 1)) return false;
    const auto end = range_of(place).end;
    // A redirection may follow without a blank.
    const bool has_blank = end > command_.source->words[command_.typed_words[place]].end;
    replacements_.push_back({{end, end}, (has_blank ? "" : " ") + words + ' '});
    return true;
}

bool StatementEdit::insert_inside(std::string_view word, const std::string& words) {
    constexpr std::string_view borders = " \t\n;&'\"";
    std::vector<std::size_t> starts;
    for (const auto& range : command_.source->words) {
        const auto text = range.in(script_);
        for (auto at = text.find(word, 1); at != std::string_view::npos; at = text.find(word, at + 1)) {
            const auto behind = at + word.size();
            if (holds(borders, text[at - 1]) && behind < text.size() && holds(borders, text[behind]))
                starts.push_back(range.start + at);
        }
    }
    if (starts.size() != 1) return false;
    replacements_.push_back({{starts[0], starts[0]}, words + ' '});
    return true;
}

std::string StatementEdit::edited(TextRange whole) const {
    auto replacements = replacements_;
    std::ranges::stable_sort(replacements, {},
                             [](const Replacement& one) { return std::pair(one.range.start, one.range.end); });
    std::string text;
    for (const auto& [range, replacement] : replacements) {
        text += TextRange{whole.start, range.start}.in(script_);
        text += replacement;
        whole.start = range.end;
    }
    text += whole.in(script_);
    return text;
}

}  // namespace tilebind
