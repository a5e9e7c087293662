#pragma once

#include "base/files.hpp"
#include "tilebind/environment.hpp"

namespace tilebind {

struct CommonFolder {
    std::string path;
    Descriptor descriptor;   ///< Closed if there is no folder that is safe to use.
    std::string fault = {};  ///< Then why.
};

/// The folder that all of this user's processes on this node find, whatever their TMPDIR or user namespace.
/// One that `needs_space` is another while the usual one is full.
CommonFolder node_folder(bool needs_space);
/// The same, unless TILEBIND_MEETING names another.
CommonFolder common_folder(const Environment& environment, bool needs_space);
/// The one that writers use. If TILEBIND_MEETING names a folder that is missing, it is not made.
CommonFolder common_folder_to_read(const Environment& environment);

/// Process ids in that folder mean something only to processes that have the same.
unsigned long long pid_namespace();

}  // namespace tilebind
