#pragma once

#include <functional>
#include <span>

#include "script/conditions.hpp"
#include "script/expansion.hpp"
#include "script/syntax.hpp"

namespace tilebind {

/// A command that a shell would hand to the system.
struct ShellCommand {
    std::vector<Word> words;  ///< Its own variables come first.
    int line = 0;
    int offset = 0;  ///< Tells the commands of one line apart.
    bool in_background = false;
    /// Counts the statements that end in `&`; 0 outside them, or if their number is not known.
    int background_job = 0;
    /// Commands share this number if no `wait` and no undecided branch stands between them.
    int stretch = 0;
    bool is_substituted = false;  ///< It stands in a `$( )`.
    std::string input = {};
    /// The simple command of the script's own text that it is, or that led to it.
    std::shared_ptr<const CommandSource> source = {};
    bool is_typed_there = false;          ///< It is that command, and not one of an `eval`, a `$( )` or another file.
    std::vector<int> typed_words = {};    ///< For each word, the typed word that it comes from.
    ShellVariables::Changes hidden = {};  ///< What its own variables hide.
};

/// The text of a script, and what it is called with.
struct ScriptCall {
    std::string text;
    std::vector<std::string> arguments;  ///< From `$0` on.
};

/// The length of "NAME=", "NAME+=" or "NAME[KEY]=" at the start of a word; 0 if it is no assignment.
std::size_t target_length(std::string_view typed);

/// The script that a command starts, if its text is at hand: that of `bash -c`, or a script that `variables` has.
std::optional<ScriptCall> script_called(std::span<const Word> words, const ShellVariables& variables);

/// Follows a script as bash would, and runs nothing. Where the text does not tell which way it goes, it follows each
/// way, and what they set differently becomes unknown.
class Shell {
  public:
    /// Is told of each command, and may know what that prints or sets.
    using Visit = std::function<std::optional<std::string>(const ShellCommand&, ShellVariables&)>;

    Shell(ShellVariables variables, Visit visit);
    Shell(const Shell&) = delete;
    Shell& operator=(const Shell&) = delete;
    ~Shell() = default;

    void follow(std::string_view script);
    void follow(const ScriptCall& call);
    [[nodiscard]] const ShellVariables& variables() const { return variables_; }

  private:
    enum class Flow { onward, next_round, out_of_loop, out_of_function, out_of_script };
    using Way = std::function<void()>;
    using Values = std::vector<std::string>;

    struct Function {
        std::shared_ptr<const Statement> body;
        bool keeps_line = false;
    };

    /// A function that is running.
    struct Call {
        std::string name;
        ShellVariables::Changes hidden;  // What its `local` hides.
        std::size_t first_change = 0;
    };

    // Control flow, in shell.cpp.
    Truth run(std::span<const Statement> block);
    Truth run(const Statement& statement);
    Truth run_text(std::string_view text);
    Truth run_compound(const Statement& statement);
    Truth run_pipeline(const Statements& stages);
    void run_branches(std::span<const Statements> blocks);
    /// What only a block that does not run would set is the script's own, and so is known to be unset.
    void pass_over(const Statements& block);
    void run_choice(const Statement& statement);
    void run_loop(const Statements& body, const std::function<Truth()>& goes_on, const Way& lose_track);
    void run_each(const Statement& statement);
    void one_of(const std::vector<Way>& ways);
    void apart(const Way& way);
    [[nodiscard]] int levels_being_left() const;
    /// Runs a loop or a function, which is one of those levels.
    void leavable(const std::function<void(std::size_t first_change)>& way);
    std::string substitute(std::string_view commands);
    void redirected(const Statement& statement, const Way& way);

    // Simple commands, in builtins.cpp.
    Truth run_simple(const Statement& statement);
    Truth run_words(const Statement& statement, ShellCommand command, std::size_t own_variables);
    Truth run_test(std::span<const std::string> typed, const Values& values, bool is_extended);
    Truth call_function(const Function& function, Values values);
    Truth run_sourced(const std::string& text, std::span<const std::string> arguments);
    bool run_builtin(const Values& values, Truth& status);
    void leave(const Values& values);
    void set_options(std::span<const std::string> words);
    void give_up_on(const std::string& command);

    // Variables, in assignments.cpp.
    /// With `is_expanded`, what follows the sign is the value as it stands.
    void assign_typed(std::string_view typed, bool is_expanded = false);
    void assign_list(std::string_view list, bool appends, ShellVariable& variable);
    void put_item(std::string_view subscript, std::string value, bool appends, ShellVariable& variable);
    void declare(const std::string& command, std::span<const std::string> typed);
    void read_into(std::span<const std::string> arguments);
    void unset(const std::string& name);

    ShellVariables variables_;
    Visit visit_;
    Expander expander_;
    std::map<std::string, Function> functions_;
    std::vector<Call> calls_;
    ShellCommand context_;  // All but the words of the next command.
    std::string output_;
    std::string tested_for_unset_;  // The variable of the last test, if that was `-z "$NAME"`.
    Flow flow_ = Flow::onward;
    int levels_ = 0;           // The loops, and the function around them, that `flow_` has yet to leave.
    int may_have_left_ = 0;    // As many, for a `return` or `break` that may or may not have run.
    int loops_ = 0;            // Those that are running inside the innermost function.
    bool keeps_line_ = false;  // Text from `eval` or a file counts as the line that runs it.
    int depth_ = 0;
    int rounds_ = 0;
    int background_jobs_ = 0;
    int stretch_ = 0;
    int open_loops_ = 0;  // The running loops whose number of rounds is not known.
};

}  // namespace tilebind
