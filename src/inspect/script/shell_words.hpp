#pragma once

#include <string>
#include <string_view>

#include "base/word.hpp"

// Words, and the values in them that a script's text does not tell. Such a value is a mark inside the string, so it
// passes through variables, splitting and `bash -c` as the real one would.
namespace tilebind {

/// The mark for any text at all, and for some one word, such as a host's name.
std::string unknown_text(std::string_view source);
std::string unknown_word(std::string_view source);
bool is_known(std::string_view value);
/// Whether its words and lines can be counted.
bool has_known_shape(std::string_view value);
bool is_one_mark(std::string_view value);
/// With each mark's source in its place.
std::string unmarked(std::string_view value);
/// Without `typed`, it is quoted as needed.
Word word_of(std::string_view value, std::string_view typed = {});

/// The length of the variable's name that the text starts with.
std::size_t name_length(std::string_view text);
/// The length of the quotation, escape or substitution that the text starts with: 1 for a plain character, and npos if
/// it is never closed.
std::size_t construct_length(std::string_view text, int depth = 0);
/// The same for text that starts with a bracket.
std::size_t bracket_length(std::string_view text, int depth = 0);

}  // namespace tilebind
