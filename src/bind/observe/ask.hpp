#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tilebind/environment.hpp"

namespace tilebind {

/// The output of a command, run with these variables. Empty if it fails, or is killed after `patience`.
std::string answer_of(std::vector<std::string> words, const Environment& environment, std::chrono::seconds patience);

}  // namespace tilebind
