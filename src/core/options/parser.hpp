#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tilebind/rank.hpp"
#include "tilebind/settings.hpp"

// The parser of tilebind's command lines, both those that run and those that the audit reads.
namespace tilebind {

struct Option {
    std::string_view name;
    std::string_view argument;  ///< Empty for a switch.
    std::string_view help;
    char letter = 0;
    std::string_view aliases = {};  ///< Other long names: "--a,--b".
    bool has_default = false;       ///< A site or TILEBIND_OPTIONS can set it, and --no-NAME takes that back.
    bool is_hidden = false;         ///< It is for tilebind's own fronts, and in no help.
};

/// The parser, the help, the man page and the completion all come from these.
struct CommandSyntax {
    std::string_view name;
    /// "DEVICE" for exactly one, "[FILE...]" for any number, and "-- ..." for a program with its arguments.
    std::string_view operands;
    std::string_view summary;
    std::vector<Option> options;
    std::string_view example;             ///< One shell line, with which its help ends.
    std::string_view operands_help = {};  ///< What an operand is.
    std::string_view lead = {};           ///< Follows the summary in its help.
};

/// The words after a command's name, parsed.
struct Arguments {
    std::map<std::string, std::string, std::less<>> options;  ///< By long name; a switch has the value "true".
    std::vector<std::string> operands;                        ///< A program's words are as they were typed.
    std::vector<Setting> typed_settings;                      ///< The options that can also have a default.
    std::optional<std::string> help;                          ///< What to print in place of running the command.

    [[nodiscard]] std::optional<std::string> get(std::string_view option) const;
    [[nodiscard]] bool has(std::string_view option) const { return options.contains(option); }
    [[nodiscard]] std::optional<int> number(std::string_view option, int least, int most) const;
    [[nodiscard]] RankOverride rank_override() const;
};

inline constexpr std::string_view tagline = "Binds each rank to its GPU tile, with the nearest cores, memory and NIC";
/// Those that every command takes.
std::vector<Option> common_options();
/// Adds the request's.
std::vector<Option> with_request(std::vector<Option> options);

Arguments parse_arguments(const CommandSyntax& command, std::span<const std::string> words);
/// Reads the words after `tilebind` up to the command's name. The operands are that name and all that follows.
Arguments parse_up_to_command(const std::vector<CommandSyntax>& commands, std::span<const std::string> words);

}  // namespace tilebind
