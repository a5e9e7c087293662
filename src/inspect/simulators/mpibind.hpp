#pragma once

#include "simulators/layout.hpp"

namespace tilebind {

/// Places the tasks of a job that holds its whole node, as LLNL's plugin does under `options`, such as "smt:2,verbose".
/// False, with nothing placed, for options, variables and nodes that are not predicted.
bool lay_out_mpibind(Node node, const Environment& environment, std::string_view options, LineLayout& layout);

}  // namespace tilebind
