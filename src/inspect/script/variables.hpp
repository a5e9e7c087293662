#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "script/saved_scripts.hpp"
#include "script/shell_words.hpp"
#include "tilebind/environment.hpp"

namespace tilebind {

/// A plain value is an array with the key "0", and an unset one has no items.
struct ShellVariable {
    /// What becomes of a value that is assigned to it.
    enum class Attribute {
        none,
        integer,    ///< It is reckoned, as after `declare -i`.
        opaque,     ///< It is changed in a way that is not followed, as after `declare -u`.
        reference,  ///< It goes to another variable, as after `declare -n`.
        overgrown,  ///< It joins more items than a loop keeps track of.
    };

    std::vector<std::pair<std::string, std::string>> items;
    bool is_exported = false;
    bool is_associative = false;
    bool is_inherited = false;  ///< The script has not touched it.
    Attribute attribute = Attribute::none;

    [[nodiscard]] const std::string* item(std::string_view key) const;
    void set_item(const std::string& key, std::string value);
    /// False where an unknown value may stand for any number of items.
    [[nodiscard]] bool has_known_items() const;
    bool operator==(const ShellVariable&) const = default;
};

/// The caller's variables whose values a script is not shown, so that nothing can print them. They are unknown words.
struct WithheldVariables {
    Environment values;
    std::set<std::string> wanted;  ///< Those that the script has looked at.
};

/// A shell's variables, its arguments under the name "@", and the files that it wrote. What a block changes can be
/// taken back, at a cost that goes by the changes alone. A name that was never set may come from a module, so it is
/// unknown.
class ShellVariables {
  public:
    using Changes = std::map<std::string, std::optional<ShellVariable>>;

    [[nodiscard]] const ShellVariable* find(std::string_view name) const;
    /// Its first item, which is unknown if it was never set.
    [[nodiscard]] std::string value(const std::string& name) const;
    void put(const std::string& name, std::optional<ShellVariable> variable);
    void assign(const std::string& name, std::string value, const std::string& key = "0");
    /// A value from outside the script, or the certainty that there is none.
    void inherit(const std::string& name, std::optional<std::string> value);
    void set_arguments(const std::vector<std::string>& arguments);
    void forget(const std::string& name);
    /// Exports what is assigned to this name from now on, or with an empty name to any, as `set -a` does.
    void export_later(const std::string& name, bool is_on = true);
    [[nodiscard]] bool exports_on_assignment(const std::string& name) const;

    [[nodiscard]] const std::string* file(std::string_view path) const;
    /// The text of a shell script that this one wrote, or else of a saved one. Null for any other file.
    [[nodiscard]] const std::string* script(std::string_view path) const;
    void write_file(std::string_view path, std::string text);
    static bool is_file(std::string_view name) { return name.starts_with('/'); }

    /// Starts to record changes, until `undo` takes them back and returns them.
    std::size_t record();
    Changes undo(std::size_t start);
    /// Forgets the variables that have changed since that `record`.
    void forget_changes(std::size_t start);
    /// Applies what one of several blocks has changed, where it is not known which one ran.
    void merge(const std::vector<Changes>& outcomes);

    /// NAME=VALUE for what the script has exported, and NAME for what it has unset.
    [[nodiscard]] std::vector<Word> exports() const;
    /// Equal where those are equal, and where the files are.
    [[nodiscard]] std::size_t exports_digest() const { return exports_digest_; }
    [[nodiscard]] std::size_t files_digest() const { return files_digest_; }
    /// Equal where the exports differ at most in a program's own variables.
    [[nodiscard]] std::size_t settings_digest() const { return settings_digest_; }
    /// What a shell that this one starts would have.
    [[nodiscard]] ShellVariables for_child() const;

    /// Counts bytes of work, together with all copies, and throws past the limit.
    void spend(std::size_t bytes) const;
    /// Raises the limit for a script of this size, so that time stays linear in it.
    void allow_for(std::size_t script_bytes) { *work_left_ += 256 * script_bytes; }
    /// The names that were taken to be unset, since the script has a default for them.
    std::set<std::string> defaulted;
    /// The first command that may change the meaning of all later ones, in a way that is not followed.
    std::string unfollowed;
    SavedScripts* saved = nullptr;
    WithheldVariables* withheld = nullptr;

  private:
    /// Adds a variable to its digest, or takes it out again.
    void toggle_in_digest(const std::string& name, const ShellVariable& variable);

    std::map<std::string, ShellVariable, std::less<>> variables_;
    std::vector<std::pair<std::string, std::optional<ShellVariable>>> journal_;
    int recordings_ = 0;
    std::size_t exports_digest_ = 0;
    std::size_t files_digest_ = 0;
    std::size_t settings_digest_ = 0;
    std::shared_ptr<std::size_t> work_left_ = std::make_shared<std::size_t>(std::size_t{24} << 20);
};

}  // namespace tilebind
