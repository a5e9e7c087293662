#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace tilebind {

/// A constant table. Its rows live as long as the variable that is initialised with them, and so do lists inside them.
template <class Row>
using Table = std::initializer_list<Row>;
/// A list of names in a table or a call.
using Names = Table<std::string_view>;

inline bool is_among(std::string_view word, Names names) { return std::ranges::find(names, word) != names.end(); }

}  // namespace tilebind
