#pragma once

#include "script/saved_scripts.hpp"
#include "tilebind/environment.hpp"

namespace tilebind::cli {

/// Reads the files in this script's folder and below it, and no others: a script may be anybody's, and the caller root.
SavedScripts::Reader reader_beside(const std::string& script, const Environment& environment);

}  // namespace tilebind::cli
