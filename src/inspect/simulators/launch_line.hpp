#pragma once

#include "launchers/flags.hpp"
#include "script/shell_words.hpp"
#include "tilebind/environment.hpp"
#include "tilebind/error.hpp"

namespace tilebind {

struct Dialect;

/// A program with its arguments and the flags before it. Launchers take several, with colons between them.
struct LinePart {
    std::vector<Flag> flags;
    std::vector<Word> program;
};

/// A launch as one launcher would read it.
struct LaunchLine {
    const Dialect* dialect = nullptr;
    std::vector<Word> lead;      ///< What stands before the flags: variables, `time`, the launcher's name.
    std::vector<Word> exported;  ///< NAME=VALUE, or NAME to unset it, from the lead and from earlier lines.
    std::vector<Flag> defaults;  ///< From those variables, and from `#SBATCH` lines.
    std::vector<LinePart> parts;
    std::vector<Flag> overrides;  ///< Typed beside the line.
    bool is_typed = false;        ///< There are only those, and no line.
    bool in_background = false;
    bool is_in_script = false;  ///< The text holds more than this line.
    std::vector<std::string> notes;
    /// A flag that is not known, behind which stands either its value or the program. Empty if there is none.
    std::string open_flag = {};

    /// All flags, those that win last.
    [[nodiscard]] std::vector<const Flag*> flags() const;
    [[nodiscard]] const Flag* find(Meaning meaning) const;
    [[nodiscard]] bool has(Meaning meaning) const { return find(meaning) != nullptr; }
    /// Whether the launch itself has it, and not only its job.
    [[nodiscard]] bool has_own(Meaning meaning) const;
    /// Whether its job has flags such as those of `#SBATCH` lines.
    [[nodiscard]] bool has_directives() const;
    /// In lower case. These throw where the value holds a `$VARIABLE`.
    [[nodiscard]] std::optional<std::string> text(Meaning meaning) const;
    [[nodiscard]] std::optional<int> count(Meaning meaning) const;
    /// A count that the verdict can do without, where a variable hides it.
    [[nodiscard]] std::optional<int> written_count(Meaning meaning) const;
};

/// The verdict needs a value that the text does not tell.
class UnknownValue : public Error {
  public:
    explicit UnknownValue(const std::string& message) : Error(ErrorKind::bad_input, message) {}
};

/// The ranks that start one of several programs.
int ranks_of_part(const LinePart& part);
[[noreturn]] void refuse_unexpanded(std::string_view variable, std::string_view where);
/// A flag's value, or an error that names the variable in it.
std::string written_out(const Flag& flag);
/// Whether a binding flag turns its binding off.
bool is_no_binding(const Flag& flag);
bool is_assignment(const Word& word);
/// A path's last part.
std::string_view base_name(const Word& word);

}  // namespace tilebind
