#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The text of a meeting's files. Each line carries its checksum, so that a torn or foreign one is never believed.
namespace tilebind {

struct RosterLine {
    int rank = 0;
    std::uint64_t seal = 0;
    std::string text;  ///< The rank's first process, a question mark in a dry run, a space, and its entry.

    [[nodiscard]] std::string_view entry() const { return std::string_view(text).substr(text.find(' ') + 1); }
    [[nodiscard]] std::string_view origin() const { return std::string_view(text).substr(0, text.find_first_of("? ")); }
    [[nodiscard]] bool is_dry_run() const { return std::string_view(text).substr(origin().size()).starts_with('?'); }
    bool operator==(const RosterLine&) const = default;
};

/// `key` stands for the launch.
RosterLine roster_line(std::uint64_t key, int rank, std::string text);
std::string roster_text(const RosterLine& line);
/// The sound lines of ranks below `ranks`, in their order in the file.
std::vector<RosterLine> parse_roster(std::uint64_t key, int ranks, std::string_view text);

/// What a round came to: one line for each rank that was there, by rank.
struct RoundVerdict {
    long long ticks = 0;  ///< When, as the kernel counts a process's start.
    std::vector<RosterLine> lines;
};

std::string verdict_text(std::uint64_t key, const RoundVerdict& verdict);
/// Empty if any of it is damaged.
std::optional<RoundVerdict> parse_verdict(std::uint64_t key, int ranks, std::string_view text);

}  // namespace tilebind
