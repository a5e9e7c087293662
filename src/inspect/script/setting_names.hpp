#pragma once

#include <string_view>

namespace tilebind {

/// Whether a launcher, a runtime, a wrapper that is known by name or tilebind itself may read this variable. A no lets
/// launches that differ only in it share one prediction, so a doubt counts as yes.
bool may_be_setting(std::string_view name);

}  // namespace tilebind
