#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilebind/launch.hpp"
#include "tilebind/settings.hpp"

namespace tilebind::cli {

inline constexpr int exit_no = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_run_failed = 125;

/// A command line, parsed.
struct Invocation {
    std::map<std::string, std::string, std::less<>> options;  ///< By long name; a switch has the value "true".
    std::vector<std::string> operands;
    char** program = nullptr;              ///< For `run`: null-terminated and untouched.
    char** inherited_variables = nullptr;  ///< As the process received them.
    Environment environment;
    std::vector<std::string> launcher_flags;        ///< For `audit`: as typed.
    std::vector<Setting> typed_settings;            ///< The options that can also have a default.
    mutable std::optional<Settings> read_settings;  ///< Only commands that ask for them depend on the site's file.

    [[nodiscard]] std::optional<std::string> get(std::string_view option) const;
    [[nodiscard]] bool has(std::string_view option) const { return options.contains(option); }
    [[nodiscard]] std::optional<int> number(std::string_view option, int least, int most) const;
    [[nodiscard]] const Settings& settings() const;
    [[nodiscard]] Node node() const;
    [[nodiscard]] Request request() const { return settings().request(); }
    [[nodiscard]] RankOverride rank_override() const;
};

struct Outcome {
    std::string output;
    int status = 0;
};

struct Option {
    std::string_view name;
    std::string_view argument;  ///< Empty for a switch.
    std::string_view help;
    char letter = 0;
    std::string_view aliases = {};  ///< Other long names: "--a,--b".
    bool repeats = false;           ///< Its values are joined by newlines.
    bool has_default = false;       ///< A site or TILEBIND_OPTIONS can set it, and --no-NAME takes that back.
};

/// The parser, the help, the man page and the completion all come from these.
struct Command {
    std::string_view name;
    std::string_view operands;  ///< "DEVICE" for exactly one, "[FILE...]" for any number.
    std::string_view summary;
    std::vector<Option> options;
    Outcome (*execute)(const Invocation&);
    std::string_view example;             ///< One shell line, with which its help ends.
    std::string_view operands_help = {};  ///< What an operand is.
    /// Takes the words that the parser must not see out of `argv`, from `start` on. Returns how many are left.
    int (*sift)(int start, int argc, char** argv, Invocation&) = nullptr;
};

inline constexpr std::string_view tagline = "Binds each rank to its GPU tile, with the nearest cores, memory and NIC";
std::vector<Command> commands();
/// Those that every command takes.
std::vector<Option> common_options();
/// Those of `run` and `plan`, without the request's.
std::vector<Option> run_options();
std::vector<Option> plan_options();

/// Writes one line to standard error.
void say(std::string_view message);
void save_file(const std::string& path, std::string_view content);
/// Runs a command that asks GPU drivers in a child process, and turns a hang or a crash into an error.
Outcome in_child(const Invocation& invocation, const std::function<Outcome()>& ask);

Outcome run_command(const Invocation& invocation);
Outcome plan_command(const Invocation& invocation);
Outcome ls_command(const Invocation& invocation);
Outcome name_command(const Invocation& invocation);
Outcome info_command(const Invocation& invocation);
Outcome explain_command(const Invocation& invocation);
Outcome verify_command(const Invocation& invocation);
Outcome report_command(const Invocation& invocation);
Outcome audit_command(const Invocation& invocation);
Outcome check_command(const Invocation& invocation);
Outcome snapshot_command(const Invocation& invocation);
Outcome manual_command(const Invocation& invocation);
Outcome completion_command(const Invocation& invocation);

}  // namespace tilebind::cli
