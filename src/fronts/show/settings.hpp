#pragma once

#include "tilebind/settings.hpp"

namespace tilebind {

/// Each setting as it would be typed, and where it came from. Empty where no default is set.
std::string settings_table(const std::vector<Setting>& settings);

}  // namespace tilebind
