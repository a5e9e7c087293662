#pragma once

#include "script/shell.hpp"

namespace tilebind {

/// Changes some words of a command in the text that it was typed in, and leaves every other byte alone. Words go by
/// their places after expansion, so a change fails where it would cut into a typed word such as `$FLAGS`.
class StatementEdit {
  public:
    StatementEdit(std::string_view script, const ShellCommand& command) : script_(script), command_(command) {}

    /// Removes each list of words that can go as a whole. Call it once.
    void remove(std::vector<std::vector<int>> lists);
    [[nodiscard]] bool is_removed(int place) const { return removed_.contains(place); }
    [[nodiscard]] bool insert_before(int place, const std::string& words);
    [[nodiscard]] bool insert_after(int place, const std::string& words);
    /// Inserts them before the one place where `word` stands inside a quoted script.
    [[nodiscard]] bool insert_inside(std::string_view word, const std::string& words);

    /// The command's whole pipeline, and the command alone.
    [[nodiscard]] std::string statement() const { return edited(command_.source->statement); }
    [[nodiscard]] std::string command() const { return edited(command_.source->command); }

  private:
    struct Replacement {
        TextRange range;
        std::string text;
    };

    /// The typed word that this one comes from, with the blanks behind it.
    [[nodiscard]] TextRange range_of(int place) const;
    [[nodiscard]] bool starts_typed_word(int place) const;
    [[nodiscard]] std::string edited(TextRange whole) const;

    std::string_view script_;
    const ShellCommand& command_;
    std::set<int> removed_;
    std::vector<Replacement> replacements_;
};

}  // namespace tilebind
