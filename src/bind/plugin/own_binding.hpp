#pragma once

#include <string_view>

#include "tilebind/environment.hpp"

// Signs that a user binds a task without the launcher's flags, so that a site's plugin must leave it alone.
namespace tilebind {

/// Whether a command line or a script names a GPU mask, a binder or a launcher's local rank, for whatever purpose.
bool mentions_binding(std::string_view text);
/// Whether the variables name the CPUs of the program's threads.
bool variables_bind(const Environment& environment);

}  // namespace tilebind
