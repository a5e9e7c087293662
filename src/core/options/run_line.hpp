#pragma once

#include "options/parser.hpp"

namespace tilebind {

CommandSyntax run_syntax();
/// Throws unless the arguments of `run` name a program or ask for a dry run.
void require_program(const Arguments& arguments);

}  // namespace tilebind
