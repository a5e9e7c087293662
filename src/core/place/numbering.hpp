#pragma once

#include "place/layout.hpp"

namespace tilebind {

/// Puts the slots in the order of their ranks. Each group's ranks take its slots as `--order` says.
Layout numbered(const Node& node, const View& inherited, Layout layout);

}  // namespace tilebind
