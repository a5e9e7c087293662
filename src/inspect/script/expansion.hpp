#pragma once

#include <functional>

#include "script/variables.hpp"

namespace tilebind {

/// Expands words as bash does, but for file names. What the text does not tell becomes a mark.
class Expander {
  public:
    /// Gives what the commands of a `$( )` print.
    using Substitute = std::function<std::string(std::string_view commands)>;

    Expander(ShellVariables& variables, Substitute substitute)
        : variables_(variables), substitute_(std::move(substitute)) {}

    /// The arguments that a word becomes.
    std::vector<std::string> fields(std::string_view typed);
    /// Its value where nothing is split, as in an assignment.
    std::string text(std::string_view typed);
    /// The same, with a backslash before each quoted character.
    std::string pattern(std::string_view typed);
    std::string document(std::string_view lines);
    std::optional<long long> number(std::string_view expression);

  private:
    struct Piece {
        std::string text;
        enum class Kind { literal, quoted, expanded, next_item } kind;
    };
    using Pieces = std::vector<Piece>;
    using Items = std::vector<std::string>;
    enum class Quoting { none, double_quotes, document };

    void expand(std::string_view typed, Quoting quoting, Pieces& pieces);
    void expand_dollar(std::string_view source, bool quoted, Pieces& pieces);
    void expand_parameter(std::string_view source, bool quoted, Pieces& pieces);
    /// Empty if it was never set.
    std::optional<Items> look_up(const std::string& name, std::string_view subscript, std::string_view source);
    std::optional<Items> edited(Items items, std::string_view operation, bool is_list, int first_index);
    void split_fields(const Pieces& pieces, Items& fields);
    [[nodiscard]] std::string separators() const;

    ShellVariables& variables_;
    Substitute substitute_;
    int depth_ = 0;
};

/// Whether the word may stand for the names of files, which are not known.
bool may_be_glob(std::string_view typed);
bool matches_pattern(const std::string& pattern, const std::string& text);
/// Replaces the escapes of `$'...'`, `echo -e` and `printf`.
std::string unescaped(std::string_view text);

}  // namespace tilebind
