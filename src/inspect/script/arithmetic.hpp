#pragma once

#include "script/variables.hpp"

namespace tilebind {

/// The value of an expression of `$(( ))` whose `$` forms are expanded, with its assignments made. Empty if it needs an
/// unknown value, or if a shell would reject it.
std::optional<long long> evaluate_arithmetic(std::string_view expression, ShellVariables& variables, int depth = 0);

}  // namespace tilebind
