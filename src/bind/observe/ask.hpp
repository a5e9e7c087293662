#pragma once

#include <string>
#include <vector>

#include "tilebind/environment.hpp"

namespace tilebind {

/// The output of a launcher's own command, run with these variables. Empty if it fails or takes half a minute.
std::string launchers_answer(std::vector<std::string> words, const Environment& environment);

}  // namespace tilebind
