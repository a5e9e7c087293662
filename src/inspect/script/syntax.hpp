#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

// The grammar of bash. Words stay as they were typed.
namespace tilebind {

struct Redirection {
    std::string descriptor;  ///< The digits before the sign.
    std::string sign;        ///< Such as ">>" or "<<".
    std::string target;
    std::shared_ptr<std::string> document = {};  ///< The lines of a here-document.
};

struct TextRange {
    std::size_t start = 0;
    std::size_t end = 0;

    [[nodiscard]] std::string_view in(std::string_view text) const { return text.substr(start, end - start); }
};

/// Where a simple command stands in the text that was parsed.
struct CommandSource {
    TextRange statement;  ///< Its whole pipeline, with a `!` before it and a `&` behind it.
    TextRange command;    ///< Its words and its redirections.
    std::vector<TextRange> words;
};

struct Statement;
using Statements = std::vector<Statement>;

struct Statement {
    enum class Kind {
        simple,      ///< Words.
        pipeline,    ///< One block of its stages.
        group,       ///< One block.
        subshell,    ///< One block.
        branch,      ///< A condition and its block, for `if` and each `elif`; then that of `else`.
        loop,        ///< A condition and a block. The word is `while` or `until`.
        each,        ///< One block. The words are the variable and its values.
        counting,    ///< One block. The words are the three expressions of `for ((;;))`.
        choice,      ///< A block for each case, whose first statement holds the patterns. The word is the subject.
        function,    ///< One block. The word is its name.
        arithmetic,  ///< The word is the expression.
        test,        ///< The words between [[ and ]].
    };
    /// When it runs, by the status of the statement before it.
    enum class Runs { always, on_success, on_failure };

    Kind kind = Kind::simple;
    int line = 0;
    std::vector<std::string> words = {};
    std::vector<Statements> blocks = {};
    std::vector<Redirection> redirections = {};
    Runs runs = Runs::always;
    bool is_negated = false;
    bool in_background = false;
    int offset = 0;                              ///< From the end of the text.
    std::shared_ptr<CommandSource> source = {};  ///< Set for a simple one.
};

/// A block may lack its start or its end, as in a piece of a script. Errors name their line.
Statements parse_script(std::string_view script, int first_line = 1);

}  // namespace tilebind
