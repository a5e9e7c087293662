#pragma once

#include "plan/layout.hpp"

namespace tilebind {

/// Puts the seats in the order of their ranks. Each group's ranks take its seats as `--order` says.
Layout numbered(const Node& node, const View& inherited, const Request& request, Layout layout);

}  // namespace tilebind
