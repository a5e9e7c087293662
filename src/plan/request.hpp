#pragma once

#include "tilebind/plan.hpp"

namespace tilebind {

/// "name=value", without spaces, for each option that shapes the shares and is not at its default.
std::vector<std::string> option_words(const Request& request);

}  // namespace tilebind
