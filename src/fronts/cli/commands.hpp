#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "options/parser.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/settings.hpp"

namespace tilebind::cli {

inline constexpr int exit_no = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_run_failed = 125;

/// A command line, parsed, and what else the process was started with.
struct Invocation : Arguments {
    char** inherited_variables = nullptr;  ///< As the process received them.
    Environment environment;
    std::vector<std::string> launcher_flags;        ///< For `audit`: as typed.
    mutable std::optional<Settings> read_settings;  ///< Only commands that ask for them depend on the site's file.

    [[nodiscard]] const Settings& settings() const;
    [[nodiscard]] Node node() const;
    [[nodiscard]] Request request() const { return settings().request(); }
};

struct Outcome {
    std::string output;
    int status = 0;
    std::vector<std::string> notes = {};  ///< Those that are said behind the output.
};

struct Command : CommandSyntax {
    Outcome (*execute)(const Invocation&);
    /// Takes the words that the parser must not see out of `words`, and returns them.
    std::vector<std::string> (*sift)(std::vector<std::string>& words) = nullptr;
};

std::vector<Command> commands();

/// Writes one line to standard error.
void say(std::string_view message);
void save_file(const std::string& path, std::string_view content);
/// Runs a command that asks GPU drivers in a child process, and turns a hang or a crash into an error.
Outcome in_child(const Invocation& invocation, const std::function<Outcome()>& ask);
/// Executes the operands with the binding's variables. Returns only if the program cannot run.
int replace_process(const Invocation& invocation, const Binding& binding);
/// The Flux plugin's way in, which is no command for users. The words are the kind of line, the user's option, the
/// site's default and options, and the program.
int flux_task(Invocation invocation, const std::vector<std::string>& words);

/// The Python package's way in. The words are Python's own command, "--", and what followed `-m tilebind.torch`.
std::vector<std::string> run_words_for_torch(std::span<const std::string> words);

Outcome run_command(const Invocation& invocation);
Outcome tune_command(const Invocation& invocation);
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
