#pragma once

#include <span>

#include "script/variables.hpp"

// Signs that a command is more than a program. They only ever leave a part of the verdict open.
namespace tilebind {

/// It is a launcher or a binding tool, or has one among its arguments.
bool seems_launcher(std::span<const Word> words);
/// It has a flag such as `--nproc`, so it may start processes of its own.
bool counts_workers(std::span<const Word> words);
bool seems_script(std::span<const Word> words);
/// Its first argument looks like a program, as in `./pick ./app`.
bool may_start_another(std::span<const Word> words);

/// By its arguments, or by the text of its Python file if that is at hand.
bool pins_itself(std::span<const Word> words, const ShellVariables& variables);

/// Whether they name Python or one of its files.
bool mentions_python(std::span<const Word> words);

}  // namespace tilebind
