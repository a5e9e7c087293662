#include "base/text.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace tilebind {

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    if (text.empty()) return pieces;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::vector<std::string_view> split_nonempty(std::string_view text, char separator) {
    auto pieces = split(text, separator);
    std::erase(pieces, std::string_view{});
    return pieces;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view spaces = " \t\r\n";
    const auto first = text.find_first_not_of(spaces);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::string lower(std::string_view text) {
    std::string result(text);
    for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return result;
}

std::string upper(std::string_view text) {
    std::string result(text);
    for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    return result;
}

std::string without(std::string_view text, std::string_view characters) {
    std::string result(text);
    std::erase_if(result, [&](char c) { return holds(characters, c); });
    return result;
}

bool has_text(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string substituted(std::string_view text, std::string_view characters, char by) {
    std::string result(text);
    for (char& c : result) c = holds(characters, c) ? by : c;
    return result;
}

bool all_digits(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

std::optional<int> whole_number(std::string_view text, int base) {
    if (text.empty() || text.front() == '-') return std::nullopt;
    int value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value, base);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return value;
}

std::optional<long long> leading_number(std::string_view text, int base) {
    const std::string terminated(text);
    char* stop = nullptr;
    const long long value = std::strtoll(terminated.c_str(), &stop, base);
    if (stop == terminated.c_str()) return std::nullopt;
    return value;
}

std::optional<double> seconds_in(std::string_view text) {
    text = trim(text);
    double count = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (error != std::errc() || !std::isfinite(count)) return std::nullopt;
    const auto unit = lower(trim(text.substr(end - text.data())));
    constexpr double minute = 60;
    if (unit.empty() || unit == "s") return count;
    if (unit == "m" || unit == "min") return count * minute;
    return unit == "h" ? std::optional(count * minute * minute) : std::nullopt;
}

int number_in(std::string_view text, int least, int most, std::string_view what) {
    const auto value = whole_number(trim(text));
    if (!value || *value < least || *value > most)
        refuse("{} cannot be {}; give a whole number from {} to {}", what, shown(text), least, most);
    return *value;
}

std::string printable(std::string_view text) {
    std::string result;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        result += byte < 0x20 || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
    }
    return result;
}

std::string shown(std::string_view text) {
    constexpr std::size_t most = 240;
    return "'" + printable(text.substr(0, most)) + (text.size() > most ? "...'" : "'");
}

std::string shell_word(std::string_view text) {
    const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || holds(std::string_view("_-.,:/=+@%"), c); };
    if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
    return fmt::format("'{}'", fmt::join(split(text, '\''), "'\\''"));
}

std::vector<std::string> assignments_of(const Variables& variables) {
    return transformed(variables, [](const auto& entry) { return entry.first + '=' + entry.second; });
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    for (std::size_t at = 0; at < texts.size(); ++at) pointers[at] = texts[at].data();
    return pointers;
}

std::string counted(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tilebind
