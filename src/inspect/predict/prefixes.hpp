#pragma once

#include <span>

#include "script/shell_words.hpp"

namespace tilebind {

/// The words of a tool that only starts the command behind them, such as a container's runtime or a profiler. 0 if the
/// words start with none.
std::size_t prefix_length(std::span<const Word> words);
/// The words from the command on that variables and such tools lead to.
std::span<const Word> behind_prefixes(std::span<const Word> words);
bool is_container_runtime(std::string_view name);

}  // namespace tilebind
