#pragma once

#include "base/files.hpp"
#include "tilebind/environment.hpp"

namespace tilebind {

struct CommonFolder {
    std::string path;
    Descriptor descriptor;  ///< Closed if there is no folder that is safe to use.
};

/// The folder that all of this user's processes on this node find, whatever their TMPDIR or user namespace.
CommonFolder common_folder(const Environment& environment);

}  // namespace tilebind
