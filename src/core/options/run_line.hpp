#pragma once

#include "options/parser.hpp"

namespace tilebind {

/// A hidden switch of `run`: the program is a script that selects device LOCAL_RANK.
inline constexpr const char* torch_script_switch = "torch-script";

CommandSyntax run_syntax();
/// Throws unless the arguments of `run` name a program or ask for a dry run.
void require_program(const Arguments& arguments);

}  // namespace tilebind
