#pragma once

#include <memory>
#include "base/files.hpp"
#include "tilebind/environment.hpp"

namespace tilebind {

/// The file on which this user's farms on this node hold their locks. Closing any descriptor of it would free the
/// process's part, so a process gets only one at a time. It stays open across exec.
std::shared_ptr<Descriptor> open_farm_file(const Environment& environment);

}  // namespace tilebind
