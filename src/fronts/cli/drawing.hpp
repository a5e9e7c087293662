#pragma once

#include <functional>
#include <string>

#include "cli/commands.hpp"
#include "show/picture.hpp"

namespace tilebind::cli {

/// Saves the picture for `--svg`, and returns it as text for a terminal or `--draw`. Makes none that is not wanted.
std::string drawing(const Invocation& invocation, const std::function<Picture()>& make, bool save = true);

}  // namespace tilebind::cli
