#pragma once

#include <vector>

#include "script/shell_words.hpp"

namespace tilebind {

struct Directive {
    int line = 0;
    std::vector<Word> words;
    bool is_late = false;  ///< It stands behind the first command, where schedulers no longer look.
};

/// The lines that start with `prefix`, such as "#SBATCH". No shell reads them, so only quotes and comments are special.
std::vector<Directive> directives_in(std::string_view script, std::string_view prefix);

/// The prefix of the first line before any command that has the form of a directive, as "#BSUB -n 4" has. Empty if none
/// has.
std::string_view first_directive_prefix(std::string_view script);

}  // namespace tilebind
