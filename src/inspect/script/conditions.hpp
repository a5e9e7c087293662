#pragma once

#include <span>

#include "script/variables.hpp"

namespace tilebind {

/// Whether a command succeeds or a test holds; empty if the text does not tell.
using Truth = std::optional<bool>;

inline Truth negated(Truth truth) { return truth ? Truth(!*truth) : truth; }

/// The expanded arguments of `test`, or with `is_extended` those of `[[ ]]`. Nothing is known of files.
Truth evaluate_test(std::span<const std::string> words, bool is_extended, ShellVariables& variables);

}  // namespace tilebind
