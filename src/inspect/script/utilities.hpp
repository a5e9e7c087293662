#pragma once

#include <span>

#include "script/variables.hpp"

// The small tools with which scripts count nodes and write wrappers.
namespace tilebind {

/// What the command prints, given this input; empty if that is not known.
std::optional<std::string> utility_output(std::span<const std::string> words, const std::string& input,
                                          ShellVariables& variables);
/// Whether the name is that of a common tool, which does none of a job's computing.
bool is_utility(std::string_view name);

}  // namespace tilebind
