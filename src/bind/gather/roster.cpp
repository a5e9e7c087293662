#include "gather/roster.hpp"

#include "base/checksum.hpp"
#include "base/text.hpp"

namespace tilebind {
namespace {

constexpr std::size_t seal_digits = 16;

std::string seal_text(std::uint64_t seal) { return fmt::format("{:016x}", seal); }

}  // namespace

RosterLine roster_line(std::uint64_t key, int rank, std::string text) {
    return {rank, checksum(text, key + rank), std::move(text)};
}

// The first newline ends whatever a killed rank left unfinished.
std::string roster_text(const RosterLine& line) {
    return fmt::format("\n{} {} {}\n", seal_text(line.seal), line.rank, line.text);
}

std::vector<RosterLine> parse_roster(std::uint64_t key, int ranks, std::string_view text) {
    std::vector<RosterLine> lines;
    for (const auto row : split_nonempty(text, '\n')) {
        const auto end = row.find(' ', seal_digits + 1);
        if (end == std::string_view::npos) continue;
        const auto rank = whole_number(row.substr(seal_digits + 1, end - seal_digits - 1));
        if (!rank || *rank >= ranks) continue;
        auto line = roster_line(key, *rank, std::string(row.substr(end + 1)));
        if (row.starts_with(seal_text(line.seal))) lines.push_back(std::move(line));
    }
    return lines;
}

std::string verdict_text(std::uint64_t key, const RoundVerdict& verdict) {
    auto body = std::to_string(verdict.ticks);
    for (const auto& line : verdict.lines) body += roster_text(line);
    return seal_text(checksum(body, key)) + body;
}

std::optional<RoundVerdict> parse_verdict(std::uint64_t key, int ranks, std::string_view text) {
    const auto body = text.substr(std::min(text.size(), seal_digits));
    if (!text.starts_with(seal_text(checksum(body, key)))) return std::nullopt;
    return RoundVerdict{leading_number(body.substr(0, body.find('\n')), 10).value_or(0),
                        parse_roster(key, ranks, body)};
}

}  // namespace tilebind
